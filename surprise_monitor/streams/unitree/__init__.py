"""Unitree's lowstate and lowcmd as steps. The bridge and the bag reader share this."""
