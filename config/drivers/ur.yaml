# ur_robot_driver, whose launch file loads forward_effort_controller. Never run on hardware.
svmrl_controller:
  ros__parameters:
    # The robot adds the gravity torque, and its share of the friction torque, to each command.
    driver_adds_gravity: true
    rate: 500.0
    state_topic: joint_states
    command_topic: forward_effort_controller/commands
    # A gripper's joints in the URDF are not the driver's.
    joint_count: 6
