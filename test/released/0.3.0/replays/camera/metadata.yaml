rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data: null
  duration:
    nanoseconds: 157000000
  files:
  - duration:
      nanoseconds: 157000000
    message_count: 25
    path: camera.mcap
    starting_time:
      nanoseconds_since_epoch: 1700000000000000000
  message_count: 25
  relative_file_paths:
  - camera.mcap
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 1700000000000000000
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 4
    topic_metadata:
      name: /saliency/mask
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/Image
      type_description_hash: 
        RIHS01_d31d41a9a4c4bc8eae9be757b0beed306564f7526c88ea6a4588fb9582527d47
  - message_count: 4
    topic_metadata:
      name: /saliency/regions
      offered_qos_profiles: ''
      serialization_format: cdr
      type: saliency_ros/msg/SalientRegionArray
      type_description_hash: 
        RIHS01_8034b6d7790f0f95cb3b03c57060101e07e8b3b4e68231415f37594b3d40df41
  - message_count: 4
    topic_metadata:
      name: /saliency/points
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/PointCloud2
      type_description_hash: 
        RIHS01_9198cabf7da3796ae6fe19c4cb3bdd3525492988c70522628af5daa124bae2b5
  - message_count: 4
    topic_metadata:
      name: /saliency/objects
      offered_qos_profiles: ''
      serialization_format: cdr
      type: saliency_ros/msg/TrackedObjectArray
      type_description_hash: 
        RIHS01_490fd3977f42de75c330a274739895aa0629b3f8f82eb52daf3133c2fd4c9166
  - message_count: 4
    topic_metadata:
      name: /saliency/detections_3d
      offered_qos_profiles: ''
      serialization_format: cdr
      type: vision_msgs/msg/Detection3DArray
      type_description_hash: 
        RIHS01_793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018
  - message_count: 4
    topic_metadata:
      name: /saliency/labels
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/Image
      type_description_hash: 
        RIHS01_d31d41a9a4c4bc8eae9be757b0beed306564f7526c88ea6a4588fb9582527d47
  - message_count: 1
    topic_metadata:
      name: /tf_static
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 0, sec: 0}\n  depth: 100\n  durability: 1\n  history: 1\n  lifespan:
        {nsec: 0, sec: 0}\n  liveliness: 1\n  liveliness_lease_duration: {nsec: 0,
        sec: 0}\n  reliability: 1"
      serialization_format: cdr
      type: tf2_msgs/msg/TFMessage
      type_description_hash: 
        RIHS01_e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087
  version: 8
