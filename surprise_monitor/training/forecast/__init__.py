"""Fit the default forecast: ridge regression, then a network on what that misses."""
