"""`isaac_bridge`."""
