# In place of the file of this name in your MoveIt configuration. See docs/moveit.md.
moveit_controller_manager: moveit_simple_controller_manager/MoveItSimpleControllerManager

moveit_simple_controller_manager:
  # Add your gripper's controller, as your old file has it.
  controller_names: [svmrl_controller]
  svmrl_controller:
    type: FollowJointTrajectory
    action_ns: follow_joint_trajectory
    default: true
    # Put your arm's joints here, in any order. These are a UR's.
    joints:
      - shoulder_pan_joint
      - shoulder_lift_joint
      - elbow_joint
      - wrist_1_joint
      - wrist_2_joint
      - wrist_3_joint
