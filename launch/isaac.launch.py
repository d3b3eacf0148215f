"""An Isaac Lab task, pushes and the monitor."""

from surprise_monitor.nodes.launching.description import describe


def generate_launch_description():
    names = ("task", "policy", "python", "model", "latch", "seed", "push", "push_size")
    return describe("isaac", names)
