# Any ros2_control forward command controller whose hardware applies the torque as it is.
# config/controller_manager/generic.yaml is the driver's side. See docs/drivers.md.
svmrl_controller:
  ros__parameters:
    driver_adds_gravity: false
    rate: 500.0
    state_topic: joint_states
    command_topic: effort_controller/commands
