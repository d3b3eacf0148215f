# Unitree Go2, with the pose, gains and joint order of Isaac Lab's flat velocity task.
mjcf: go2.xml
policy: policy.npz
monitor: monitor.npz
height: 0.34
push: 0.5
joints:
  FL_hip_joint: {pose: 0.1, kp: 25, kd: 0.5, effort: 23.7}
  FR_hip_joint: {pose: -0.1, kp: 25, kd: 0.5, effort: 23.7}
  RL_hip_joint: {pose: 0.1, kp: 25, kd: 0.5, effort: 23.7}
  RR_hip_joint: {pose: -0.1, kp: 25, kd: 0.5, effort: 23.7}
  FL_thigh_joint: {pose: 0.8, kp: 25, kd: 0.5, effort: 23.7}
  FR_thigh_joint: {pose: 0.8, kp: 25, kd: 0.5, effort: 23.7}
  RL_thigh_joint: {pose: 1.0, kp: 25, kd: 0.5, effort: 23.7}
  RR_thigh_joint: {pose: 1.0, kp: 25, kd: 0.5, effort: 23.7}
  FL_calf_joint: {pose: -1.5, kp: 25, kd: 0.5, effort: 45.4}
  FR_calf_joint: {pose: -1.5, kp: 25, kd: 0.5, effort: 45.4}
  RL_calf_joint: {pose: -1.5, kp: 25, kd: 0.5, effort: 45.4}
  RR_calf_joint: {pose: -1.5, kp: 25, kd: 0.5, effort: 45.4}
# No base linear velocity: a real Go2 does not report it.
policy_inputs:
  base_ang_vel: 0.25
  projected_gravity: 1
  command: 1
  joint_pos: 1
  joint_vel: 0.05
  last_action: 0.5
commands: {x: [-1, 1], y: [-0.6, 0.6], yaw: [-1, 1]}
feet: [FL_foot, FR_foot, RL_foot, RR_foot]
