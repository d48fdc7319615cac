# franka_ros2, started with config/controller_manager/franka.yaml. Never run on hardware.
svmrl_controller:
  ros__parameters:
    # The robot adds gravity and friction torques to each command.
    driver_adds_gravity: true
    rate: 1000.0
    # Its plain joint_states topic is a 30 Hz copy for display.
    state_topic: franka/joint_states
    command_topic: effort_controller/commands
    # The fingers have a driver of their own.
    joint_count: 7
    switching:
      # With no controller active, the driver ends the control session, and the robot holds.
      driver_holds: true
    limits:
      # The driver holds back changes above 1,000 Nm/s, and the learner would not know of it.
      torque_rate: [900.0]
