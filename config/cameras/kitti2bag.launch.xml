<?xml version="1.0" encoding="UTF-8"?>
<!-- Bags of tomas789/kitti2bag, converted to ROS 2. The images are rectified despite their name. -->
<launch>
  <let name="camera_left" value="/kitti/camera_color_left/image_raw"/>
  <let name="camera_right" value="/kitti/camera_color_right/image_raw"/>
  <let name="camera_left_info" value="/kitti/camera_color_left/camera_info"/>
  <let name="camera_right_info" value="/kitti/camera_color_right/camera_info"/>
</launch>
