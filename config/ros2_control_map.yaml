# A ros2_control robot: joint_state_broadcaster, imu_sensor_broadcaster and a forward controller.
# The commands have no names, so add `names: [...]` in the order of the controller's `joints`.
rate: 50
observation:
  joint_pos: {topic: joint_states, field: position}
  joint_vel: {topic: joint_states, field: velocity}
  projected_gravity: {topic: imu_sensor_broadcaster/imu, field: orientation, gravity: true}
  base_ang_vel: {topic: imu_sensor_broadcaster/imu, field: angular_velocity}
  base_lin_acc: {topic: imu_sensor_broadcaster/imu, field: linear_acceleration}
action:
  target: {topic: forward_position_controller/commands, field: data}
