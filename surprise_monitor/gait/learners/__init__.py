"""The learners. Each maximises a distance through `ask` and `tell`."""
