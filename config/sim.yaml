# sim_node's and push_node's parameters, at their defaults. Copy this file, and give it as params:=FILE.
/**/sim:
  ros__parameters:
    seed: 0
    speed: 1.0
    layout: paper
    episode_seconds: 0.0  # 0: reset only after a fall
/**/push:
  ros__parameters:
    seed: 0
    fault: push
    severity: 1.0
    direction: [0.0, 0.0, 0.0]  # all 0: random each time
    duration: -1.0  # below 0: the fault's own
    timing: fixed  # or random, or manual
    first: 5.0
    interval: 8.0  # 0: only once
