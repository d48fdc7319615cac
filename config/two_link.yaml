# The two-link study of Shah and Gopal (2012). `svmrl run` starts from these settings when it is
# given no URDF. They switch off the limits that a real arm needs.
svmrl_controller:
  ros__parameters:
    controller: krls_q
    rate: 100.0
    path: paper
    model: none
    delay: 0.0
    pd:
      gain: [20.0, 20.0]
      slope: [30.0, 20.0]
    action:
      torque: [20.0, 2.0]
      error_limit: 0.2
      input: state
      reward: progress
      exploration: 0.5
    limits:
      torque: [1000.0]
      learned_share: 0.25
      torque_only: true

arm_sim:
  ros__parameters:
    plant: rk4
    imperfections:
      torque_noise: 0.01
