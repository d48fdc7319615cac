svmrl_controller:
  ros__parameters:
    driver_adds_gravity: true
    rate: 500.0
    state_topic: joint_states
    command_topic: forward_effort_controller/commands
    joint_count: 6
