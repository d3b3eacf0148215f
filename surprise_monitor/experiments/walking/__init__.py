"""Walking policies for the simulated robots."""
