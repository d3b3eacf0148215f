"""Readings of a made-up robot with 37 joints, for the health page's tests and benchmark."""

import math

import numpy as np

from surprise_monitor.analysis.health.history import Health, Measurement, Source, Trend

JOINTS = [f"{side}_shoulder_{n}_joint" for side in ("left", "right") for n in range(18)] + ["torso"]
WEARING, STILL = JOINTS[20], JOINTS[3:5]
# Each subject's unit, its value as trained, and its interval's half width.
SUBJECTS = {
    **{(joint, "strength"): ("%", 100, 1.5) for joint in JOINTS},
    **{(joint, "friction"): ("N m", 0, 0.05) for joint in JOINTS},
    **{(joint, "offset"): ("rad", 0, 0.004) for joint in JOINTS},
    **{(f"base_ang_vel.{axis}", "bias"): ("rad/s", 0, 0.01) for axis in "xyz"},
    ("robot", "delay"): ("ms", 0, 0.8),
}


def made_up_health(recordings, robots=1, loss=20.0, delay=6.0):
    """The last robot's `WEARING` joint loses `loss` points, and gains `delay` half way through."""
    rng, measurements = np.random.default_rng(0), []
    sources = [Source(f"logs/day_{n}", 1.8e9 + 86_400 * n, 60.0) for n in range(recordings)]
    for n, source in enumerate(sources):
        for env in range(robots):
            changes = {
                (WEARING, "strength"): -loss * (n + 1) / recordings,
                ("robot", "delay"): delay * (n >= recordings // 2),
            }
            for (part, quantity), (unit, usual, reach) in SUBJECTS.items():
                change = changes.get((part, quantity), 0) * (env == robots - 1)
                change += rng.uniform(-reach, reach)
                words = f"{part} differs by {change:.2g} {unit}"
                if part in STILL and quantity == "friction":
                    change, words = math.nan, "the joint hardly moves"
                numbers = usual + change + np.array([0, -reach, reach])
                rank = abs(change) / (2 * reach)
                place = source.name, env, part, quantity
                measurements.append(Measurement(*place, *numbers, unit, usual, rank, words))
    trends = [
        Trend(env, joint, "strength", loss / 5, f"{joint} has lost {loss:g} points")
        if (env, joint) == (robots - 1, WEARING)
        else Trend(env, joint, "strength", rng.uniform(0, 0.5), "steady")
        for env in range(robots * (recordings > 2))
        for joint in JOINTS
    ]
    return Health(sources, measurements, trends, [])
