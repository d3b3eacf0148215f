"""The graph of nodes, and its two runners: `ros2 launch` and the demo."""
