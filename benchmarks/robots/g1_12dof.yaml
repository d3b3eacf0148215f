# Unitree's legs-only G1 and its recurrent policy (unitree_rl_gym, BSD-3), kept outside this repository.
mjcf: ../../../shared/unitree/g1_12dof.xml
policy: ../../../shared/unitree/g1_12dof_policy.npz
height: 0.78
joints:
  left_hip_pitch_joint: {pose: -0.1, kp: 100, kd: 2}
  left_hip_roll_joint: {pose: 0, kp: 100, kd: 2}
  left_hip_yaw_joint: {pose: 0, kp: 100, kd: 2}
  left_knee_joint: {pose: 0.3, kp: 150, kd: 4}
  left_ankle_pitch_joint: {pose: -0.2, kp: 40, kd: 2}
  left_ankle_roll_joint: {pose: 0, kp: 40, kd: 2}
  right_hip_pitch_joint: {pose: -0.1, kp: 100, kd: 2}
  right_hip_roll_joint: {pose: 0, kp: 100, kd: 2}
  right_hip_yaw_joint: {pose: 0, kp: 100, kd: 2}
  right_knee_joint: {pose: 0.3, kp: 150, kd: 4}
  right_ankle_pitch_joint: {pose: -0.2, kp: 40, kd: 2}
  right_ankle_roll_joint: {pose: 0, kp: 40, kd: 2}
policy_inputs:
  base_ang_vel: 0.25
  projected_gravity: 1
  command: [2, 2, 0.25]
  joint_pos: 1
  joint_vel: 0.05
  last_action: 1
  phase: 1
phase_period: 0.8
commands: {x: [-0.4, 0.8], y: [-0.3, 0.3], yaw: [-0.5, 0.5]}
