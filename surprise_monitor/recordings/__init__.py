"""Data files as one kind of recording."""
