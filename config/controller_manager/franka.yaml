# For `svmrl control --driver franka`. Give it to franka.launch.py as controllers_yaml.
/**:
  controller_manager:
    ros__parameters:
      update_rate: 1000
      thread_priority: 98
      # As in the driver's own file for Jazzy: the robot sets the pace. Humble ignores this.
      overruns:
        manage: false
        print_warnings: false
      # The launch file starts these two.
      joint_state_broadcaster:
        type: joint_state_broadcaster/JointStateBroadcaster
      franka_robot_state_broadcaster:
        type: franka_robot_state_broadcaster/FrankaRobotStateBroadcaster
      effort_controller:
        type: forward_command_controller/ForwardCommandController

  effort_controller:
    ros__parameters:
      interface_name: effort
      # Another robot_type, or an arm_prefix, changes these names.
      joints: [fr3_joint1, fr3_joint2, fr3_joint3, fr3_joint4, fr3_joint5, fr3_joint6, fr3_joint7]
