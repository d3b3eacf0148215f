"""Gait models, the servo guard, learners, and the log of trials."""
