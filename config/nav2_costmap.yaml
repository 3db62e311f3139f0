# Nav2's local costmap, fed by the `obstacles` topic. Merge it into your Nav2 parameter file.
# TF must connect the left camera's optical frame to robot_base_frame.
local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_link
      update_frequency: 10.0
      publish_frequency: 2.0
      rolling_window: true
      width: 20
      height: 20
      resolution: 0.1
      robot_radius: 0.4
      plugins: [obstacle_layer, inflation_layer]
      obstacle_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        max_obstacle_height: 3.0
        observation_sources: obstacles free_space
        # The ground is already gone from this cloud, so the heights are wide enough for a slope.
        obstacles:
          topic: /obstacles
          data_type: PointCloud2
          marking: true
          clearing: true
          min_obstacle_height: -1.0
          max_obstacle_height: 3.0
          obstacle_max_range: 10.0
          raytrace_max_range: 12.0
        # Nav2 clears only along rays to points, so without the ground a person who has left an
        # open space would stay marked. Set the node's cloud_stride to 8 to keep this cheap.
        free_space:
          topic: /points2
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -1.0
          max_obstacle_height: 3.0
          raytrace_max_range: 12.0
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.7
