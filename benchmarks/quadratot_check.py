"""Set the simulated QuadraTot beside the real one's trials, as the authors' logs summarise."""

from dataclasses import replace

import numpy as np
from scipy.stats import spearmanr

from surprise_monitor.gait.simulated.trials import SimulatedTrials
from surprise_monitor.gait.sine import SineGait, parameters_at
from surprise_monitor.sim.servo_robot import load_servo_robot

SLOW, FAST = 1.05, 2.9  # the servos' speed setting in rad/s, before and after it was raised
START_A, START_B = (216.7, 7.087, 1.963, 0.028, -0.428), (201.2, 1.821, 1.617, -0.404, 0.751)
BEST = (381, 0.5, 0.35, -1, 0.15)
NAMED = [
    ("start a", START_A, SLOW, 0.4),
    ("start b", START_B, SLOW, 10.8),
    ("best", BEST, FAST, 35),
]
REAL_CORRELATIONS = {"A": 0.53, "T": -0.26, "mO": 0.29, "mF": -0.12, "mL": 0.01, "A / T": 0.65}


def compare(robot, trials=200, repeats=8, seed=1):
    sims = {speed: SimulatedTrials(replace(robot, speed=speed)) for speed in (SLOW, FAST)}
    gaits = parameters_at(np.random.default_rng(seed).random((trials, 5)))
    walked = np.array(
        [sims[SLOW].run(SineGait(tuple(g)), [seed, n]).distance for n, g in enumerate(gaits)]
    )
    rows = {"under 1.8 cm": (np.mean(walked < 1.8), 0.7), "mean": (walked.mean(), 2.0)}
    for share, real in ((50, 0.5), (75, 2.4), (90, 5.2), (100, 36.5)):
        rows[f"percentile {share}"] = np.percentile(walked, share), real
    columns = [*gaits.T, gaits[:, 0] / gaits[:, 1]]
    for (name, real), values in zip(REAL_CORRELATIONS.items(), columns, strict=True):
        rows[f"correlation with {name}"] = spearmanr(values, walked).statistic, real
    for name, gait, speed, real in NAMED:
        rows[name] = (
            np.mean([sims[speed].run(SineGait(gait), [seed, n]).distance for n in range(repeats)]),
            real,
        )
    return rows


if __name__ == "__main__":
    for name, (simulated, real) in compare(load_servo_robot("quadratot")).items():
        print(f"| {name} | {simulated:.2f} | {real} |")
