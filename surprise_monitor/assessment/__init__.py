"""What a model makes of recordings as a whole: the robot's health, and what it would miss."""
