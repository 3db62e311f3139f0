<?xml version="1.0" encoding="UTF-8"?>
<!-- The nodes on a recording. The arguments of live.launch.xml work here too, but for those
     that choose a camera or name its topics. -->
<launch>
  <arg name="input" default="street" description="A bag, a video, pictures, a KITTI folder, or street, which is synthetic."/>
  <arg name="right_input" default="" description="The right camera's video or pictures."/>
  <arg name="detections_folder" default="" description="KITTI, YOLO or COCO result files, in place of the input's own detections."/>
  <arg name="rate" default="1.0" description="Speed, as a multiple of real time."/>
  <arg name="loop" default="true" description="Start again at the end."/>

  <include file="$(find-pkg-share context_proposals)/launch/live.launch.xml"/>

  <node pkg="context_proposals" exec="replay_node" namespace="$(var namespace)" output="screen">
    <remap from="detections" to="$(var detections)"/>
    <param name="input" value="$(var input)" type="str"/>
    <param name="right_input" value="$(var right_input)" type="str"/>
    <param name="detections" value="$(var detections_folder)" type="str"/>
    <param name="calibration" value="$(var calibration)" type="str"/>
    <param name="classes" value="$(var classes)" type="str"/>
    <param name="rate" value="$(var rate)"/>
    <param name="loop" value="$(var loop)"/>
    <param name="clock" value="$(var use_sim_time)"/>
    <param from="$(var params_file)"/>
  </node>
</launch>
