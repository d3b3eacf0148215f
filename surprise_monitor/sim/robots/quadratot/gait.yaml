# QuadraTot. A servo's command u is the angle (u - 512) x 0.2933 degrees, and a higher one lifts.
mjcf: quadratot.xml
monitor: monitor.npz
hyperneat_monitor: hyperneat_monitor.npz
height: 0.093
search_timestep: 0.0125  # twice as fast, and it ranks gaits much as the default does
friction: 1.6  # this and kp were tuned against the three named gaits
servo: {kp: 14, kd: 0, effort: 1.5}
joints:
  inner0: {crouch: 1.321, range: [-1.853, 1.321], middle: 1.474}
  outer0: {crouch: -2.416, range: [-2.467, 0.86]}
  inner1: {crouch: 1.321, range: [-1.853, 1.321], middle: 1.474}
  outer1: {crouch: -2.416, range: [-2.467, 0.86]}
  inner2: {crouch: 1.321, range: [-1.853, 1.321], middle: 1.474}
  outer2: {crouch: -2.416, range: [-2.467, 0.86]}
  inner3: {crouch: 1.321, range: [-1.853, 1.321], middle: 1.474}
  outer3: {crouch: -2.416, range: [-2.467, 0.86]}
  centre: {crouch: 0, range: [-0.614, 0.614]}
legs: [[inner0, outer0], [inner1, outer1], [inner2, outer2], [inner3, outer3]]
