"""Thin rclpy shells."""
