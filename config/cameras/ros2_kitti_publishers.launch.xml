<?xml version="1.0" encoding="UTF-8"?>
<!-- umtclskn/ros2_kitti_publishers. It has no CameraInfo: add calibration:=calib_cam_to_cam.txt. -->
<launch>
  <let name="camera_left" value="/kitti/image/color/left"/>
  <let name="camera_right" value="/kitti/image/color/right"/>
</launch>
