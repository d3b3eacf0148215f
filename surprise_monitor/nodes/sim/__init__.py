"""`sim_node`."""
