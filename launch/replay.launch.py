"""A bag, played through the live monitor."""

from surprise_monitor.nodes.launching.description import describe


def generate_launch_description():
    names = ("bag", "model", "map", "latch", "speed", "bag_namespace")
    return describe("replay", names, namespace="replay")
