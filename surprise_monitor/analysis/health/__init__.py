"""A robot's health over its recordings."""
