"""A simulated robot, pushes and the monitor."""

from surprise_monitor.nodes.launching.description import describe


def generate_launch_description():
    return describe("sim", ("robot", "model", "latch", "seed", "push", "push_size", "view"))
