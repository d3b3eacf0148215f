"""CSV, Parquet and LeRobot files as recordings."""
