<?xml version="1.0" encoding="UTF-8"?>
<!-- depthai_ros_driver 2.x, started by its camera.launch.py: the rectified colour image and the
     camera's own depth. The names are from that file and from stereo.cpp. The two sensors are not
     triggered together, so their stamps may be half a frame apart. -->
<launch>
  <let name="camera_left" value="/oak/rgb/image_rect"/>
  <let name="camera_left_info" value="/oak/rgb/camera_info"/>
  <let name="camera_depth" value="/oak/stereo/image_raw"/>
  <let name="camera_stamp_gap" value="0.017"/>
</launch>
