# monitor_node's parameters, at their defaults. Copy this file, and give it as params:=FILE.
/**/surprise_monitor:
  ros__parameters:
    latch: false
    heartbeat_rate: 10.0
    stale_seconds: 0.5
    pause_seconds: 60.0
    black_box: true
    black_box_before: 10.0
    black_box_after: 5.0
    black_box_megabytes: 500.0
    # black_box_dir: ~/.ros/surprise_monitor  # and the namespace
    # The model's own alarm level applies unless you set one of these.
    # false_alarms_per_hour: 1.0
    # preset: moderate
    # surprise_threshold: 0.0
