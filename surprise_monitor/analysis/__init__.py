"""What a model makes of recordings: scores, incidents, health and descriptions."""
