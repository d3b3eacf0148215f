# The processes that the demo and the launch files start.
# `parameters` maps a node's parameter to the launch argument that sets it.
# A node with `when` starts only if that argument is set.
monitor: &monitor
  monitor_node:
    name: surprise_monitor
    parameters: {model: model, map: map, latch: latch, use_sim_time: use_sim_time}
  record_node:
    name: recorder
    when: record
    parameters: {bag: bag, model: model, map: map}
sim:
  <<: *monitor
  sim_node:
    name: sim
    parameters: {robot: robot, seed: seed, view: view}
  push_node:
    name: push
    when: push
    parameters: {seed: seed, size: push_size}
