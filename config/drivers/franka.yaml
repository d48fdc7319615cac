svmrl_controller:
  ros__parameters:
    driver_adds_gravity: true
    rate: 1000.0
    state_topic: franka/joint_states
    command_topic: effort_controller/commands
    joint_count: 7
    limits:
      torque_rate: [900.0]
