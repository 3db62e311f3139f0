<?xml version="1.0" encoding="UTF-8"?>
<!-- realsense2_camera 4.55 and later, started with align_depth.enable:=true: the colour image,
     which detectors use, and the camera's own depth. The names are from rs_node_setup.cpp. -->
<launch>
  <let name="camera_left" value="/camera/camera/color/image_raw"/>
  <let name="camera_left_info" value="/camera/camera/color/camera_info"/>
  <let name="camera_depth" value="/camera/camera/aligned_depth_to_color/image_raw"/>
</launch>
