"""After damage: a map of good gaits from the simulator, which trials on the robot correct."""
