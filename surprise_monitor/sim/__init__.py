"""MuJoCo robots as environments."""
