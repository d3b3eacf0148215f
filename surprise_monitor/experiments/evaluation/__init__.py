"""What a model finds and how often it rings falsely, in simulation or on recordings."""
