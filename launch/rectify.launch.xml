<?xml version="1.0" encoding="UTF-8"?>
<!-- image_proc for one camera, as live.launch.xml includes it. -->
<launch>
  <arg name="side" description="left or right."/>
  <arg name="raw" description="The camera's raw image."/>
  <arg name="info" description="Its CameraInfo."/>

  <!-- It would log a warning for every grey frame. -->
  <node pkg="image_proc" exec="debayer_node" name="$(var side)_debayer" args="--ros-args --log-level error" respawn="$(var respawn true)" respawn_delay="1.0">
    <remap from="image_raw" to="$(var raw)"/>
    <remap from="image_mono" to="$(var side)/image_mono"/>
    <remap from="image_color" to="$(var side)/image_color"/>
  </node>
  <node pkg="image_proc" exec="rectify_node" name="$(var side)_rectify" respawn="$(var respawn true)" respawn_delay="1.0">
    <remap from="image" to="$(var side)/image_color"/>
    <remap from="image_rect" to="$(var side)/image_rect"/>
    <!-- Humble reads the first of these, and Jazzy the image's sibling. -->
    <remap from="camera_info" to="$(var info)"/>
    <remap from="$(var side)/camera_info" to="$(var info)"/>
  </node>
</launch>
