"""The live dashboard without ROS: what it knows, who may ask, and its web server."""
