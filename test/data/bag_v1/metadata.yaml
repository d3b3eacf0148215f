rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data: null
  duration:
    nanoseconds: 1980000000
  files:
  - duration:
      nanoseconds: 1980000000
    message_count: 200
    path: bag_v1.mcap
    starting_time:
      nanoseconds_since_epoch: 100000000000
  message_count: 200
  relative_file_paths:
  - bag_v1.mcap
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 100000000000
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 100
    topic_metadata:
      name: /observation
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: 
        RIHS01_a13ee3a330e346c9d87b5aa18d24e11690752bd33a0350f11c5882bc9179260e
  - message_count: 100
    topic_metadata:
      name: /action
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: 
        RIHS01_a13ee3a330e346c9d87b5aa18d24e11690752bd33a0350f11c5882bc9179260e
  version: 8
