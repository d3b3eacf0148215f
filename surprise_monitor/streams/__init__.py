"""The channel map: messages and clock ticks in, steps out."""
