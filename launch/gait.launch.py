"""The gait learner and the monitor, with a simulated robot or your own driver."""

from surprise_monitor.nodes.launching.description import describe


def generate_launch_description():
    names = (
        "robot",
        "sim",
        "start",
        "learner",
        "trials",
        "output",
        "model",
        "monitor",
        "relearn",
        "go_ahead",
        "seed",
        "view",
    )
    return describe("gait", names, robot="quadratot")
