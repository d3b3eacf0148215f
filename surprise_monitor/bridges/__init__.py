"""Isaac Lab as an environment, and the Unitree SDK as a source of messages."""
