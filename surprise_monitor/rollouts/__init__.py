"""Batched environments, faults, and the collection loop."""
