"""Jobs that span simulation, training and analysis, each with its own figures and tables."""
