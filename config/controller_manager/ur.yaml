# For `svmrl control --driver ur`. The driver's own ur_controllers.yaml already has all of this.
# Merge it into your file only if you give the driver a controllers_file of your own.
controller_manager:
  ros__parameters:
    update_rate: 500
    # From Kilted on this is true by default, and the k_velocity of 0 in UR's URDF then clamps every
    # torque to zero.
    enforce_command_limits: false
    joint_state_broadcaster:
      type: joint_state_broadcaster/JointStateBroadcaster
    # Up to Kilted, the driver's own is an effort_controllers/JointGroupEffortController, which
    # takes the same commands.
    forward_effort_controller:
      type: forward_command_controller/ForwardCommandController

forward_effort_controller:
  ros__parameters:
    interface_name: effort
    # A tf_prefix goes before each name.
    joints:
      - shoulder_pan_joint
      - shoulder_lift_joint
      - elbow_joint
      - wrist_1_joint
      - wrist_2_joint
      - wrist_3_joint
