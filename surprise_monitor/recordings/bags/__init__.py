"""Rosbags of every kind, whole or damaged, as serialised messages in the order of time."""
