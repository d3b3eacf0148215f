# Unitree G1 with three-fingered hands, with the pose of Isaac Lab's flat velocity task.
mjcf: g1.xml
policy: policy.npz
monitor: monitor.npz
height: 0.745
timestep: 0.005
joints:
  left_hip_pitch_joint: {pose: -0.2, kp: 120, kd: 3, effort: 88}
  right_hip_pitch_joint: {pose: -0.2, kp: 120, kd: 3, effort: 88}
  left_hip_roll_joint: {pose: 0, kp: 120, kd: 3, effort: 88}
  right_hip_roll_joint: {pose: 0, kp: 120, kd: 3, effort: 88}
  left_hip_yaw_joint: {pose: 0, kp: 100, kd: 3, effort: 88}
  right_hip_yaw_joint: {pose: 0, kp: 100, kd: 3, effort: 88}
  left_knee_joint: {pose: 0.42, kp: 150, kd: 4, effort: 139}
  right_knee_joint: {pose: 0.42, kp: 150, kd: 4, effort: 139}
  left_ankle_pitch_joint: {pose: -0.23, kp: 40, kd: 2, effort: 40}
  right_ankle_pitch_joint: {pose: -0.23, kp: 40, kd: 2, effort: 40}
  left_ankle_roll_joint: {pose: 0, kp: 30, kd: 1.5, effort: 40}
  right_ankle_roll_joint: {pose: 0, kp: 30, kd: 1.5, effort: 40}
  torso_joint: {pose: 0, kp: 150, kd: 4, effort: 88}
  left_shoulder_pitch_joint: {pose: 0.35, kp: 40, kd: 2, effort: 21}
  right_shoulder_pitch_joint: {pose: 0.35, kp: 40, kd: 2, effort: 21}
  left_shoulder_roll_joint: {pose: 0.16, kp: 40, kd: 2, effort: 21}
  right_shoulder_roll_joint: {pose: -0.16, kp: 40, kd: 2, effort: 21}
  left_shoulder_yaw_joint: {pose: 0, kp: 40, kd: 1, effort: 21}
  right_shoulder_yaw_joint: {pose: 0, kp: 40, kd: 1, effort: 21}
  left_elbow_pitch_joint: {pose: 0.87, kp: 40, kd: 1, effort: 21}
  right_elbow_pitch_joint: {pose: 0.87, kp: 40, kd: 1, effort: 21}
  left_elbow_roll_joint: {pose: 0, kp: 40, kd: 1, effort: 21}
  right_elbow_roll_joint: {pose: 0, kp: 40, kd: 1, effort: 21}
  left_zero_joint: {pose: 0, kp: 2, kd: 0.1, effort: 0.7}
  right_zero_joint: {pose: 0, kp: 2, kd: 0.1, effort: 0.7}
  left_one_joint: {pose: 1.0, kp: 2, kd: 0.1, effort: 0.7}
  right_one_joint: {pose: -1.0, kp: 2, kd: 0.1, effort: 0.7}
  left_two_joint: {pose: 0.52, kp: 2, kd: 0.1, effort: 0.7}
  right_two_joint: {pose: -0.52, kp: 2, kd: 0.1, effort: 0.7}
  left_three_joint: {pose: 0, kp: 2, kd: 0.1, effort: 0.7}
  right_three_joint: {pose: 0, kp: 2, kd: 0.1, effort: 0.7}
  left_four_joint: {pose: -0.2, kp: 2, kd: 0.1, effort: 0.7}
  right_four_joint: {pose: 0.2, kp: 2, kd: 0.1, effort: 0.7}
  left_five_joint: {pose: 0, kp: 2, kd: 0.1, effort: 0.7}
  right_five_joint: {pose: 0, kp: 2, kd: 0.1, effort: 0.7}
  left_six_joint: {pose: -0.2, kp: 2, kd: 0.1, effort: 0.7}
  right_six_joint: {pose: 0.2, kp: 2, kd: 0.1, effort: 0.7}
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
