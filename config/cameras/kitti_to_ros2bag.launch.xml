<?xml version="1.0" encoding="UTF-8"?>
<!-- Bags of Chris7462/kitti_to_ros2bag. -->
<launch>
  <let name="camera_left" value="/kitti/camera/color/left/image_raw"/>
  <let name="camera_right" value="/kitti/camera/color/right/image_raw"/>
  <let name="camera_left_info" value="/kitti/camera/color/left/camera_info"/>
  <let name="camera_right_info" value="/kitti/camera/color/right/camera_info"/>
</launch>
