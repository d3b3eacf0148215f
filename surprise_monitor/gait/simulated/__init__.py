"""The `gait` command: learners on a test function or in MuJoCo, with no ROS."""
