"""`monitor_node`."""
