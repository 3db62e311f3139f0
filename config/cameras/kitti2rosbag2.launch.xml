<?xml version="1.0" encoding="UTF-8"?>
<!-- Bags of bharadwajsirigadi/kitti2rosbag2. Its P is wrong: add calibration:=calib.txt. Its
     stamps are zero, so detections are judged only with the parameter match_newest. -->
<launch>
  <let name="camera_left" value="/camera2/left/image_raw"/>
  <let name="camera_right" value="/camera3/right/image_raw"/>
  <let name="camera_left_info" value="/camera2/left/camera_info"/>
  <let name="camera_right_info" value="/camera3/right/camera_info"/>
</launch>
