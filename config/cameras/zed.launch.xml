<?xml version="1.0" encoding="UTF-8"?>
<!-- zed_wrapper 5.1 and later, with video.publish_left_right set to true. The names are from
     zed_camera_component_video_depth.cpp. The camera's own depth is
     /zed/zed_node/depth/depth_registered. -->
<launch>
  <let name="camera_left" value="/zed/zed_node/left/color/rect/image"/>
  <let name="camera_right" value="/zed/zed_node/right/color/rect/image"/>
  <let name="camera_left_info" value="/zed/zed_node/left/color/rect/camera_info"/>
  <let name="camera_right_info" value="/zed/zed_node/right/color/rect/camera_info"/>
</launch>
