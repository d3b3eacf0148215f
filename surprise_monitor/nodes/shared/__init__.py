"""What several nodes need of ROS."""
