# The CMakeLists.txt of a message package that is named after its folder.
cmake_minimum_required(VERSION 3.20)
get_filename_component(package "${CMAKE_CURRENT_SOURCE_DIR}" NAME)
project(${package} C CXX)
foreach(dependency ament_cmake rosidl_default_generators std_msgs geometry_msgs)
  find_package(${dependency} REQUIRED)
endforeach()
# The wheels export include folders that exist only where they were built.
foreach(dependency builtin_interfaces std_msgs geometry_msgs)
  set_property(TARGET ${dependency}::${dependency}__rosidl_generator_py
               PROPERTY INTERFACE_INCLUDE_DIRECTORIES "")
endforeach()
file(GLOB messages RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" msg/*.msg)
rosidl_generate_interfaces(${package} ${messages} DEPENDENCIES std_msgs geometry_msgs)
ament_package()
