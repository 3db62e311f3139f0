<?xml version="1.0" encoding="UTF-8"?>
<!-- realsense2_camera 4.55 and later, started with enable_infra1:=true enable_infra2:=true and
     with the emitter off: the infrared pair. The names are from rs_node_setup.cpp. -->
<launch>
  <let name="camera_left" value="/camera/camera/infra1/image_rect_raw"/>
  <let name="camera_right" value="/camera/camera/infra2/image_rect_raw"/>
  <let name="camera_left_info" value="/camera/camera/infra1/camera_info"/>
  <let name="camera_right_info" value="/camera/camera/infra2/camera_info"/>
</launch>
