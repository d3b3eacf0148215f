"""Jobs that span simulation, training and analysis."""
