"""How far a healthy robot differs between power-ups. The sizes are estimates.

A simulated day and a day that training edits into a log both take them from here.
"""

ALL_GAINS, EACH_GAIN = 0.03, 0.02  # plus or minus, as shares
# Standard deviations of a sensor's zero: in rad, in rad/s, and in a level part of unit gravity.
JOINT_ZERO, GYRO_ZERO, GRAVITY_ZERO = 0.002, 0.005, 0.005
