"""Footage beside a moving graph."""
