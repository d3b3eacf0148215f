"""Try a model on faults that are edited into nominal logs. It needs no simulator."""
