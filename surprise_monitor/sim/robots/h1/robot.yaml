# Unitree H1, with the pose of Isaac Lab's flat velocity task.
mjcf: h1.xml
policy: policy.npz
monitor: monitor.npz
height: 0.985
timestep: 0.005
joints:
  left_hip_yaw_joint: {pose: 0, kp: 150, kd: 5, effort: 200}
  right_hip_yaw_joint: {pose: 0, kp: 150, kd: 5, effort: 200}
  left_hip_roll_joint: {pose: 0, kp: 150, kd: 5, effort: 200}
  right_hip_roll_joint: {pose: 0, kp: 150, kd: 5, effort: 200}
  left_hip_pitch_joint: {pose: -0.28, kp: 200, kd: 5, effort: 200}
  right_hip_pitch_joint: {pose: -0.28, kp: 200, kd: 5, effort: 200}
  left_knee_joint: {pose: 0.79, kp: 200, kd: 5, effort: 300}
  right_knee_joint: {pose: 0.79, kp: 200, kd: 5, effort: 300}
  left_ankle_joint: {pose: -0.52, kp: 40, kd: 3, effort: 40}
  right_ankle_joint: {pose: -0.52, kp: 40, kd: 3, effort: 40}
  torso_joint: {pose: 0, kp: 200, kd: 5, effort: 200}
  left_shoulder_pitch_joint: {pose: 0.28, kp: 40, kd: 3, effort: 40}
  right_shoulder_pitch_joint: {pose: 0.28, kp: 40, kd: 3, effort: 40}
  left_shoulder_roll_joint: {pose: 0, kp: 40, kd: 3, effort: 40}
  right_shoulder_roll_joint: {pose: 0, kp: 40, kd: 3, effort: 40}
  left_shoulder_yaw_joint: {pose: 0, kp: 40, kd: 2, effort: 18}
  right_shoulder_yaw_joint: {pose: 0, kp: 40, kd: 2, effort: 18}
  left_elbow_joint: {pose: 0.52, kp: 40, kd: 2, effort: 18}
  right_elbow_joint: {pose: 0.52, kp: 40, kd: 2, effort: 18}
policy_inputs:
  base_ang_vel: 0.5
  projected_gravity: 2
  command: 1.5
  joint_pos: 2
  joint_vel: 0.1
  last_action: 0.3
  phase: 1
phase_period: 0.68
commands: {x: [-0.5, 1], y: [-0.4, 0.4], yaw: [-0.8, 0.8]}
feet: [left_foot, right_foot]
