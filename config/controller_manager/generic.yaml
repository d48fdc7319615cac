# For `svmrl control --driver generic`. Merge it into your controller_manager's parameter file.
controller_manager:
  ros__parameters:
    # The same as --rate.
    update_rate: 500
    joint_state_broadcaster:
      type: joint_state_broadcaster/JointStateBroadcaster
    effort_controller:
      type: forward_command_controller/ForwardCommandController

effort_controller:
  ros__parameters:
    interface_name: effort
    # Put your arm's joints here: from base to tip, or in the order of --joints.
    joints: [joint1, joint2]
