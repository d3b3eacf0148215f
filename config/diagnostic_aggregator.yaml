# Groups the monitor's /diagnostics for rqt_robot_monitor, for one robot or a fleet:
#   ros2 run diagnostic_aggregator aggregator_node --ros-args --params-file diagnostic_aggregator.yaml
#   ros2 run rqt_robot_monitor rqt_robot_monitor
# A pattern must match a status's whole name, which starts with the robot's namespace.
# A group that hears nothing for `timeout` seconds turns stale.
/**/analyzers:
  ros__parameters:
    path: Surprise monitor
    alarm:
      type: diagnostic_aggregator/GenericAnalyzer
      path: Alarm
      regex: ['(.*/)?surprise_monitor']
      timeout: 3.0
    # One group, because each of these may be absent, and an empty group counts as stale.
    details:
      type: diagnostic_aggregator/GenericAnalyzer
      path: Health and recording
      regex: ['(.*/)?surprise_monitor: .*', '(.*/)?unitree_bridge: .*']
      timeout: 3.0
