<?xml version="1.0"?>
<package format="3">
  <name>control_msgs</name>
  <version>0.0.0</version>
  <description>A stand-in for the tests: the few types that svmrl_ros uses, with the fields of Jazzy</description>
  <maintainer email="maintainers@svmrl-ros.example">svmrl_ros maintainers</maintainer>
  <license>Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
