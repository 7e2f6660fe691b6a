cmake_minimum_required(VERSION 3.16)
project(tf2_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)

# The libraries stay off LD_LIBRARY_PATH: the wheels shuffle it, so they could shadow those of a
# complete tf2_msgs. Those that rosidl loads by name are therefore linked to the Python extension.
set(CMAKE_INSTALL_RPATH "$ORIGIN" "$ORIGIN/../../..")
rosidl_generate_interfaces(${PROJECT_NAME} msg/TFMessage.msg DEPENDENCIES geometry_msgs)
target_link_libraries(${PROJECT_NAME}_s__rosidl_typesupport_c PRIVATE -Wl,--no-as-needed
  ${PROJECT_NAME}__rosidl_typesupport_fastrtps_c ${PROJECT_NAME}__rosidl_typesupport_introspection_c)

ament_package()
