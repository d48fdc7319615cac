# Builds the including package's interfaces for Python, with the rosidl wheels.
find_package(ament_cmake REQUIRED)
foreach(part cmake generator_type_description generator_c typesupport_fastrtps_c typesupport_c generator_py)
  find_package(rosidl_${part} REQUIRED)
endforeach()
find_package(trajectory_msgs REQUIRED)
find_package(action_msgs REQUIRED)

# The wheels name the include folders of the Python that built them, which CMake cannot find here.
get_directory_property(imported IMPORTED_TARGETS)
list(FILTER imported INCLUDE REGEX "__rosidl_generator_py$")
set_property(TARGET ${imported} PROPERTY INTERFACE_INCLUDE_DIRECTORIES "")

file(GLOB_RECURSE interfaces RELATIVE ${PROJECT_SOURCE_DIR} *.msg *.srv *.action)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES trajectory_msgs std_msgs builtin_interfaces)
ament_package()
