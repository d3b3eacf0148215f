"""From a bag's topics to steps: which robot, which channels, and at what rate."""
