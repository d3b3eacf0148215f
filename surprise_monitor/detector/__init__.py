"""Channels, the model file, the forecast, evidence and the alarm. NumPy only."""
