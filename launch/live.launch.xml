<?xml version="1.0" encoding="UTF-8"?>
<!-- The nodes, on a live camera or on a bag that `ros2 bag play` plays. -->
<launch>
  <arg name="camera" default="standard" description="A preset of topic names: see config/cameras.">
    <choice value="standard"/>
    <choice value="kitti2bag"/>
    <choice value="kitti2rosbag2"/>
    <choice value="kitti_to_ros2bag"/>
    <choice value="oak_d"/>
    <choice value="realsense"/>
    <choice value="realsense_infra"/>
    <choice value="ros2_kitti_publishers"/>
    <choice value="zed"/>
    <choice value="zed_4"/>
  </arg>
  <arg name="image_proc" default="false" description="Debayer and rectify first; left and right then name raw images."/>

  <let name="camera_left" value="left/image_rect" unless="$(var image_proc)"/>
  <let name="camera_right" value="right/image_rect" unless="$(var image_proc)"/>
  <let name="camera_left" value="left/image_raw" if="$(var image_proc)"/>
  <let name="camera_right" value="right/image_raw" if="$(var image_proc)"/>
  <let name="camera_depth" value="left/depth"/>
  <let name="camera_stamp_gap" value="0.0"/>
  <include file="$(find-pkg-share context_proposals)/config/cameras/$(var camera).launch.xml"/>

  <arg name="left" default="$(var camera_left)" description="The left, or only, image."/>
  <arg name="right" default="$(var camera_right)" description="The right image."/>
  <let name="left_sibling" value="$(eval &quot;''.join('$(var left)'.removesuffix('/compressed').rpartition('/')[:2])&quot;)camera_info"/>
  <let name="right_sibling" value="$(eval &quot;''.join('$(var right)'.removesuffix('/compressed').rpartition('/')[:2])&quot;)camera_info"/>
  <arg name="left_info" default="$(var camera_left_info $(var left_sibling))" description="The left CameraInfo. Without a preset, the camera_info beside the left image."/>
  <arg name="right_info" default="$(var camera_right_info $(var right_sibling))" description="The right CameraInfo, likewise."/>
  <arg name="depth" default="$(var camera_depth)" description="A driver's depth or disparity, in place of the right image."/>
  <arg name="calibration" default="" description="A calibration file, in place of CameraInfo."/>
  <arg name="detector_preset" default="" description="Your detector node. It sets the topic, the boxes' image size and the classes.">
    <choice value=""/>
    <choice value="yolo_ros"/>
    <choice value="isaac_ros_yolov8"/>
    <choice value="depthai_ros_driver"/>
  </arg>
  <let name="preset_detections" value="$(eval &quot;dict(yolo_ros='/yolo/detections', isaac_ros_yolov8='/detections_output', depthai_ros_driver='/oak/nn/spatial_detections').get('$(var detector_preset)', 'detections')&quot;)"/>
  <arg name="detections" default="$(var preset_detections)" description="Your detector's topic. Without a preset, detections."/>
  <arg name="detector_size" default="" description="WIDTHxHEIGHT of the image that its boxes are in, if not the left image."/>
  <arg name="detector_fit" default="" description="How the left image was brought to that size: stretched, letterboxed or cropped."/>
  <arg name="classes" default="" description="Names for numeric class ids: coco_yolo, coco_detr, voc, kitti or a file."/>
  <arg name="detect" default="false" description="Start detector_node."/>
  <arg name="detector" default="hog" description="For detector_node: hog, or an ONNX file."/>
  <arg name="fixed_frame" default="" description="A TF frame such as odom for the tracks, in place of the camera's."/>
  <arg name="separate" default="false" description="One process for each stage, in place of pipeline_node."/>
  <arg name="namespace" default="/" description="For every node and relative topic."/>
  <arg name="params_file" default="$(find-pkg-share context_proposals)/config/default.yaml" description="A parameter file. It overrides these arguments."/>
  <arg name="use_sim_time" default="false" description="Take the time from /clock."/>
  <arg name="respawn" default="true" description="Restart a node that dies."/>
  <arg name="rviz" default="false" description="Open RViz."/>

  <let name="view_frame" value="context_proposals_view" if="$(var rviz)"/>
  <let name="view_frame" value="" unless="$(var rviz)"/>

  <group>
    <push-ros-namespace namespace="$(var namespace)"/>
    <set_parameter name="use_sim_time" value="$(var use_sim_time)"/>
    <set_remap from="left/image_rect" to="$(var left)" unless="$(var image_proc)"/>
    <set_remap from="right/image_rect" to="$(var right)" unless="$(var image_proc)"/>
    <set_remap from="left/camera_info" to="$(var left_info)"/>
    <set_remap from="right/camera_info" to="$(var right_info)"/>
    <set_remap from="left/depth" to="$(var depth)"/>
    <set_remap from="detections" to="$(var detections)"/>

    <node pkg="context_proposals" exec="pipeline_node" unless="$(var separate)" output="screen" respawn="$(var respawn)" respawn_delay="1.0">
      <param name="calibration" value="$(var calibration)" type="str"/>
      <param name="stamp_gap" value="$(var camera_stamp_gap)"/>
      <param name="classes" value="$(var classes)" type="str"/>
      <param name="view_frame" value="$(var view_frame)" type="str"/>
      <param name="fixed_frame" value="$(var fixed_frame)" type="str"/>
      <param name="detector_preset" value="$(var detector_preset)" type="str"/>
      <param name="detector_size" value="$(var detector_size)" type="str"/>
      <param name="detector_fit" value="$(var detector_fit)" type="str"/>
      <param name="stay_up" value="$(var respawn)"/>
      <param from="$(var params_file)"/>
    </node>

    <group if="$(var separate)">
      <node pkg="context_proposals" exec="depth_node" output="screen" respawn="$(var respawn)" respawn_delay="1.0">
        <param name="calibration" value="$(var calibration)" type="str"/>
        <param name="stamp_gap" value="$(var camera_stamp_gap)"/>
        <param name="stay_up" value="$(var respawn)"/>
        <param from="$(var params_file)"/>
      </node>
      <node pkg="context_proposals" exec="semantics_node" output="screen" respawn="$(var respawn)" respawn_delay="1.0">
        <param name="stay_up" value="$(var respawn)"/>
        <param from="$(var params_file)"/>
      </node>
      <node pkg="context_proposals" exec="context_node" output="screen" respawn="$(var respawn)" respawn_delay="1.0">
        <param name="stay_up" value="$(var respawn)"/>
        <param from="$(var params_file)"/>
      </node>
      <node pkg="context_proposals" exec="fusion_node" output="screen" respawn="$(var respawn)" respawn_delay="1.0">
        <param name="classes" value="$(var classes)" type="str"/>
        <param name="view_frame" value="$(var view_frame)" type="str"/>
        <param name="fixed_frame" value="$(var fixed_frame)" type="str"/>
        <param name="detector_preset" value="$(var detector_preset)" type="str"/>
        <param name="detector_size" value="$(var detector_size)" type="str"/>
        <param name="detector_fit" value="$(var detector_fit)" type="str"/>
        <param name="stay_up" value="$(var respawn)"/>
        <param from="$(var params_file)"/>
      </node>
    </group>

    <node pkg="context_proposals" exec="detector_node" if="$(var detect)" output="screen" respawn="$(var respawn)" respawn_delay="1.0">
      <param name="detector" value="$(var detector)" type="str"/>
      <param name="classes" value="$(var classes)" type="str"/>
      <param name="stay_up" value="$(var respawn)"/>
      <param from="$(var params_file)"/>
    </node>

    <include file="$(find-pkg-share context_proposals)/launch/rectify.launch.xml" if="$(var image_proc)">
      <arg name="side" value="left"/>
      <arg name="raw" value="$(var left)"/>
      <arg name="info" value="$(var left_info)"/>
    </include>
    <include file="$(find-pkg-share context_proposals)/launch/rectify.launch.xml" if="$(var image_proc)">
      <arg name="side" value="right"/>
      <arg name="raw" value="$(var right)"/>
      <arg name="info" value="$(var right_info)"/>
    </include>

    <node pkg="rviz2" exec="rviz2" if="$(var rviz)" args="-d $(find-pkg-share context_proposals)/config/context_proposals.rviz -f $(var view_frame)"/>
  </group>
</launch>
