# gait_node's parameters, at their defaults. Copy this file, and give it as params:=FILE.
/**/gait:
  ros__parameters:
    form: code
    population: 9
    bump_by: 0.01
    arena_radius: 2.0  # metres from where the robot is first seen; in simulation there is no limit
    hot_celsius: 65.0
    array_commands: false  # true: a Float64MultiArray, for ros2_control
    simulator: ""  # what relearning searches: the robot's own description, another, or none
    record: false  # true: keep each trial's steps, for `train`
