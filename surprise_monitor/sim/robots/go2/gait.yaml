# The Go2 under plain joint targets, for the gait learners.
mjcf: go2.xml
height: 0.27
rate: 50
timestep: 0.004
speed: 8
unit: 0.0015
servo: {kp: 50, kd: 1.5, effort: 23.7}
joints:
  FR_hip_joint: {crouch: -0.1, range: [-0.5, 0.5]}
  FR_thigh_joint: {crouch: 1.0, range: [0.2, 1.8]}
  FR_calf_joint: {crouch: -1.9, range: [-2.6, -1.0]}
  FL_hip_joint: {crouch: 0.1, range: [-0.5, 0.5]}
  FL_thigh_joint: {crouch: 1.0, range: [0.2, 1.8]}
  FL_calf_joint: {crouch: -1.9, range: [-2.6, -1.0]}
  RL_hip_joint: {crouch: 0.1, range: [-0.5, 0.5]}
  RL_thigh_joint: {crouch: 1.0, range: [0.2, 1.8]}
  RL_calf_joint: {crouch: -1.9, range: [-2.6, -1.0]}
  RR_hip_joint: {crouch: -0.1, range: [-0.5, 0.5]}
  RR_thigh_joint: {crouch: 1.0, range: [0.2, 1.8]}
  RR_calf_joint: {crouch: -1.9, range: [-2.6, -1.0]}
legs:
  - [FR_thigh_joint, FR_calf_joint, FR_hip_joint]
  - [FL_thigh_joint, FL_calf_joint, FL_hip_joint]
  - [RL_thigh_joint, RL_calf_joint, RL_hip_joint]
  - [RR_thigh_joint, RR_calf_joint, RR_hip_joint]
feet: [FR_foot, FL_foot, RL_foot, RR_foot]
