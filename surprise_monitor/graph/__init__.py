"""The step recorded as a graph, and what runs that graph faster or elsewhere than NumPy."""
