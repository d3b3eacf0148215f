# A robot with its own topics. Train with --map; the model then carries the map to the node.
rate: 50
observation:
  joint_pos: {topic: joint_states, field: position}
  joint_vel: {topic: joint_states, field: velocity}
  base_ang_vel: {topic: imu, field: angular_velocity}
  command: {topic: cmd_vel, field: linear, hold: true, initial: {x: 0, y: 0, z: 0}}
action:
  target: {topic: joint_commands, field: position}
# mode: {topic: robot_mode, field: data, monitor: [stand, walk]}
