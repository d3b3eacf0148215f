# The gait paper's simulated 12-joint quadruped. Its legs start straight.
mjcf: quadruped12.xml
height: 0.15
rate: 100
timestep: 0.002
friction: 2.0
speed: 25
substrate: closed
servo: {kp: 60, kd: 0, effort: 100}
joints:
  FL_swing: {crouch: 0, range: [-1.571, 1.571]}
  FL_spread: {crouch: 0, range: [-3.142, 3.142]}
  FL_knee: {crouch: 0, range: [-3.142, 3.142]}
  BL_swing: {crouch: 0, range: [-1.571, 1.571]}
  BL_spread: {crouch: 0, range: [-3.142, 3.142]}
  BL_knee: {crouch: 0, range: [-3.142, 3.142]}
  BR_swing: {crouch: 0, range: [-1.571, 1.571]}
  BR_spread: {crouch: 0, range: [-3.142, 3.142]}
  BR_knee: {crouch: 0, range: [-3.142, 3.142]}
  FR_swing: {crouch: 0, range: [-1.571, 1.571]}
  FR_spread: {crouch: 0, range: [-3.142, 3.142]}
  FR_knee: {crouch: 0, range: [-3.142, 3.142]}
legs:
  - [FR_swing, FR_knee, FR_spread]
  - [FL_swing, FL_knee, FL_spread]
  - [BL_swing, BL_knee, BL_spread]
  - [BR_swing, BR_knee, BR_spread]
feet: [FR_foot, FL_foot, BL_foot, BR_foot]
