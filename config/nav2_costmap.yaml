# A Nav2 costmap layer that marks objects and clears where they have left. Merge it into your Nav2
# parameters, and add its name to the plugins that the costmap has, before the inflation layer.
# For Jazzy's default local costmap, that makes:
#
#   plugins: ["voxel_layer", "saliency_layer", "inflation_layer"]
#
# Keep it apart from the lidar's layer, whose rays would clear what only the camera can see.
# Heights are in the costmap's global frame.
local_costmap:
  local_costmap:
    ros__parameters:
      saliency_layer:
        plugin: "nav2_costmap_2d::ObstacleLayer"
        combination_method: 1  # The maximum, so that it never clears another layer's obstacle
        # The cloud holds no bare floor, so flat things can be let through.
        min_obstacle_height: -0.3
        max_obstacle_height: 2.0
        observation_sources: "salient everything"
        salient:
          topic: /saliency/points
          data_type: "PointCloud2"
          marking: true
          clearing: false
          # Seconds without a cloud, after which the layer is not current and the controller waits.
          expected_update_rate: 1.0
          min_obstacle_height: -0.3
          max_obstacle_height: 2.0
          obstacle_min_range: 0.0
          obstacle_max_range: 3.0
        everything:
          topic: /saliency/clearing
          data_type: "PointCloud2"
          marking: false
          clearing: true
          # Rays are traced only to points between these heights, so floor and ceiling must pass.
          min_obstacle_height: -1.0
          max_obstacle_height: 10.0
          raytrace_min_range: 0.0
          raytrace_max_range: 3.5  # Beyond every mark

      # The same in 3D. The node remembers what is out of view, so the layer above is enough for
      # most robots.
      saliency_voxel_layer:
        plugin: "nav2_costmap_2d::VoxelLayer"
        combination_method: 1
        min_obstacle_height: -0.3
        max_obstacle_height: 2.0
        origin_z: 0.0
        z_resolution: 0.125
        z_voxels: 16  # Nav2's limit; the camera must be lower than the top voxel
        mark_threshold: 0
        observation_sources: "salient everything"
        salient:
          topic: /saliency/points
          data_type: "PointCloud2"
          marking: true
          clearing: false
          expected_update_rate: 1.0
          min_obstacle_height: -0.3
          max_obstacle_height: 2.0
          obstacle_min_range: 0.0
          obstacle_max_range: 3.0
        everything:
          topic: /saliency/clearing
          data_type: "PointCloud2"
          marking: false
          clearing: true
          min_obstacle_height: -1.0
          max_obstacle_height: 10.0
          raytrace_min_range: 0.0
          raytrace_max_range: 3.5
