"""The monitor alone, for a robot that publishes its own topics."""

from surprise_monitor.nodes.launching.description import describe


def generate_launch_description():
    return describe("monitor", ("model", "map", "latch", "use_sim_time", "robots", "models"))
