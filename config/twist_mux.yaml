# The alarm as a twist_mux lock. It only blocks velocity inputs of lower priority.
# It is not an emergency stop.
/**/twist_mux:
  ros__parameters:
    topics:
      navigation: {topic: nav_vel, timeout: 0.5, priority: 10}
      joystick: {topic: joy_vel, timeout: 0.5, priority: 250}  # a person can still drive
    locks:
      surprise: {topic: alarm, timeout: 0.5, priority: 200}  # the timeout locks if the monitor dies
