"""The surprise paper, repeated."""
