# A Go2 through unitree_ros2's own topics, for a computer without the SDK. unitree_bridge is
# better where it can run: it keeps in phase, knows modes and costs far less.
# A step whose target is 2.146e9 ("no target") is not scored.
rate: 50
observation:
  base_ang_vel: {topic: lowstate, field: imu_state.gyroscope, names: [x, y, z]}
  base_lin_acc: {topic: lowstate, field: imu_state.accelerometer, names: [x, y, z]}
  joint_pos:
    topic: lowstate
    field: motor_state[0:12].q
    names: &joints
      [FR_hip_joint, FR_thigh_joint, FR_calf_joint, FL_hip_joint, FL_thigh_joint, FL_calf_joint,
       RR_hip_joint, RR_thigh_joint, RR_calf_joint, RL_hip_joint, RL_thigh_joint, RL_calf_joint]
  joint_vel: {topic: lowstate, field: "motor_state[0:12].dq", names: *joints}
  joint_torque: {topic: lowstate, field: "motor_state[0:12].tau_est", names: *joints}
  foot_force: {topic: lowstate, field: foot_force, names: [FR, FL, RR, RL]}
action:
  target: {topic: lowcmd, field: "motor_cmd[0:12].q", names: *joints}
