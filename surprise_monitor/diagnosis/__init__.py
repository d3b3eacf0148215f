"""Where an anomaly is, and what kind of fault."""
