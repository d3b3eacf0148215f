# The processes that the demo and the launch files start.
# `parameters` maps a node's parameter to the launch argument that sets it.
# `environment` does so for its environment variables, and `fixed` gives parameters outright.
# A node with `when` starts only if that argument is set.
monitor: &monitor
  monitor_node:
    name: surprise_monitor
    parameters: {model: model, map: map, latch: latch, use_sim_time: use_sim_time,
                 black_box_dir: black_box_dir, robots: robots, models: models}
  record_node:
    name: recorder
    when: record
    parameters: {bag: record_to, model: model, map: map}
  dashboard_node:
    name: dashboard
    when: dashboard
    parameters: {host: dashboard_host, port: dashboard_port, robots: robots}
sim:
  <<: *monitor
  sim_node:
    name: sim
    parameters: {robot: robot, seed: seed, view: view, wait_for: audience}
  push_node:
    name: push
    when: push
    parameters: {seed: seed, size: push_size, robot_time: robot_time}
isaac:
  <<: *monitor
  isaac_bridge:
    name: isaac
    parameters: {task: task, policy: policy, seed: seed}
    environment: {ISAACLAB_PYTHON: python}
  push_node:
    name: push
    when: push
    parameters: {seed: seed, size: push_size}
    fixed: {use_sim_time: true}
hardware:
  <<: *monitor
  monitor_node:
    name: surprise_monitor
    when: model
    parameters: {model: model, map: map, latch: latch}
  unitree_bridge:
    name: unitree_bridge
    parameters: {robot: robot, interface: interface, domain: domain, rate: rate, model: model}
  push_node:
    name: push
    when: push
    parameters: {}
    fixed: {by_hand: true, first: 15.0, interval: 15.0}
replay:
  <<: *monitor
  monitor_node:
    name: surprise_monitor
    parameters: {model: model, map: map, latch: latch}
    fixed: {replay: true, black_box: false}
  replay_node:
    name: replay
    parameters: {bag: bag, model: model, map: map, speed: speed, bag_namespace: bag_namespace}
gait:
  <<: *monitor
  monitor_node:
    name: surprise_monitor
    when: model
    parameters: {model: model}
  sim_node:
    name: sim
    when: sim
    parameters: {robot: robot, seed: seed, view: view}
    fixed: {servos: true}
  gait_node:
    name: gait
    parameters: {robot: robot, learner: learner, trials: trials, output: output, model: model,
                 start: start, relearn: relearn, go_ahead: go_ahead, seed: seed,
                 arena_radius: arena_radius}
