"""A Unitree robot's bridge and the monitor. Without a model it only records."""

from surprise_monitor.nodes.launching.description import describe


def generate_launch_description():
    names = ("robot", "interface", "domain", "rate", "model", "map", "latch", "push")
    return describe("hardware", names, push="false")
