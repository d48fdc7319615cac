<?xml version="1.0"?>
<!-- The arm of the two-link study: point masses of 1 kg at the ends of two 1 m links, with no
     friction. joint1 is measured from the horizontal and joint2 from link1, both upwards. -->
<robot name="two_link">
  <material name="grey"><color rgba="0.45 0.47 0.5 1"/></material>
  <material name="blue"><color rgba="0.12 0.47 0.71 1"/></material>
  <material name="orange"><color rgba="1 0.5 0.05 1"/></material>

  <link name="base_link">
    <visual>
      <origin xyz="0 0.15 1.1"/>
      <geometry><box size="0.12 0.12 2.2"/></geometry>
      <material name="grey"/>
    </visual>
    <visual>
      <origin xyz="0 0.15 0.02"/>
      <geometry><cylinder radius="0.35" length="0.04"/></geometry>
      <material name="grey"/>
    </visual>
    <visual>
      <origin xyz="0 0.08 2.2" rpy="1.5707963 0 0"/>
      <geometry><cylinder radius="0.09" length="0.3"/></geometry>
      <material name="grey"/>
    </visual>
  </link>

  <joint name="joint1" type="continuous">
    <parent link="base_link"/>
    <child link="link1"/>
    <origin xyz="0 0 2.2"/>
    <axis xyz="0 -1 0"/>
    <limit effort="1000" velocity="20"/>
  </joint>

  <link name="link1">
    <inertial>
      <origin xyz="1 0 0"/>
      <mass value="1"/>
      <inertia ixx="0" ixy="0" ixz="0" iyy="0" iyz="0" izz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.5 0 0" rpy="0 1.5707963 0"/>
      <geometry><cylinder radius="0.03" length="1"/></geometry>
      <material name="blue"/>
    </visual>
    <visual>
      <origin xyz="1 0 0"/>
      <geometry><sphere radius="0.08"/></geometry>
      <material name="blue"/>
    </visual>
  </link>

  <joint name="joint2" type="continuous">
    <parent link="link1"/>
    <child link="link2"/>
    <origin xyz="1 0 0"/>
    <axis xyz="0 -1 0"/>
    <limit effort="1000" velocity="20"/>
  </joint>

  <link name="link2">
    <inertial>
      <origin xyz="1 0 0"/>
      <mass value="1"/>
      <inertia ixx="0" ixy="0" ixz="0" iyy="0" iyz="0" izz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.5 0 0" rpy="0 1.5707963 0"/>
      <geometry><cylinder radius="0.03" length="1"/></geometry>
      <material name="orange"/>
    </visual>
    <visual>
      <origin xyz="1 0 0"/>
      <geometry><sphere radius="0.08"/></geometry>
      <material name="orange"/>
    </visual>
  </link>

  <joint name="tip_joint" type="fixed">
    <parent link="link2"/>
    <child link="tip"/>
    <origin xyz="1 0 0"/>
  </joint>

  <link name="tip"/>
</robot>
