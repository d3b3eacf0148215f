"""Fitting and calibration."""
