"""Fit what health and naming rest on: each motor's law, and the checks against the motion."""
