# monitor_node's parameters, at their defaults. Copy this file, and give it as params:=FILE.
/**/surprise_monitor:
  ros__parameters:
    latch: false
    heartbeat_rate: 10.0
    stale_seconds: 0.5
    pause_seconds: 60.0
    # The model's own alarm level applies unless you set one of these.
    # false_alarms_per_hour: 1.0
    # preset: moderate
    # surprise_threshold: 0.0
