<?xml version="1.0" encoding="UTF-8"?>
<!-- zed_wrapper up to 5.0. The names are from zed_camera_component.cpp. -->
<launch>
  <let name="camera_left" value="/zed/zed_node/left/image_rect_color"/>
  <let name="camera_right" value="/zed/zed_node/right/image_rect_color"/>
  <let name="camera_left_info" value="/zed/zed_node/left/camera_info"/>
  <let name="camera_right_info" value="/zed/zed_node/right/camera_info"/>
</launch>
