"""Captures of the steps around each incident, and their store."""
