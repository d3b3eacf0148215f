"""The roles that an observation channel can have, as a model's file names them."""

SCORED, COMMAND, IGNORED = "measurement", "command", "ignore"
CONSTANT, ECHO, GUARDED, GRIPPER = "constant", "echo", "guarded", "gripper"
CHOICES = (SCORED, COMMAND, IGNORED)  # those that a user can give
