"""`push_node`."""
