"""Name the cause of an anomaly, from the last seconds before and after it began."""
