"""Train on a four-minute bag of an arm, and of a differential drive, with no map; then test.

python benchmarks/arms_and_wheels.py [--robots arm drive] [--seeds 11 12] [--minutes 60]

Each seed trains a model. Its faults and its healthy runs are other power-ups of the robot.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from surprise_monitor.analysis.scoring import Account, score_recording
from surprise_monitor.recordings.open import open_for, open_recordings
from surprise_monitor.training.train import TrainingOptions, train

sys.path.append(str(Path(__file__).parents[1] / "test" / "support"))
import small_robots

TRAINING_SECONDS, RUN_SECONDS, IN_TIME = 240, 600, 0.5
FAULT_RUNS, FAULT_RUN_SECONDS, BETWEEN_FAULTS = 4, 130, 12


def spaced(times, seed):
    """Pick times that leave the alarm room to end between them."""
    onsets, rng = [], np.random.default_rng(seed)
    for start in range(10, FAULT_RUN_SECONDS - 5, BETWEEN_FAULTS):
        fitting = times[(times >= start) & (times < start + BETWEEN_FAULTS / 2)]
        onsets += [rng.choice(fitting)] if len(fitting) else []
    return onsets


def collisions(seed):
    onsets = spaced(np.arange(0, FAULT_RUN_SECONDS, 0.01), seed)
    return onsets, small_robots.arm(FAULT_RUN_SECONDS, seed, onsets)


def slips(wheels):
    def run(seed):
        onsets = spaced(small_robots.driving(FAULT_RUN_SECONDS, seed), seed)
        return onsets, small_robots.drive(FAULT_RUN_SECONDS, seed, onsets, wheels=wheels)

    return run


ROBOTS = {
    "arm": (small_robots.arm, {"15 N collision": collisions}),
    "drive": (
        small_robots.drive,
        {"10% slip of one wheel": slips((0,)), "10% slip of both": slips((0, 1))},
    ),
}


def scored(model, events):
    """Return the summary of a bag of these events."""
    with tempfile.TemporaryDirectory() as folder:
        (recording,) = open_for(model, [small_robots.write(Path(folder, "bag"), events)])
        account = Account(model, recording)
        for chunk, scores in score_recording(model, recording):
            account.add(chunk, scores)
        return account.finish()


def trained(robot, seed):
    with tempfile.TemporaryDirectory() as folder:
        bag = small_robots.write(Path(folder, "bag"), robot(TRAINING_SECONDS, seed))
        return train(open_recordings([bag]), TrainingOptions(seed=seed))


def report_faults(model, name, fault, seed):
    delays, kinds, count = [], Counter(), 0
    for run in range(FAULT_RUNS):
        onsets, events = fault(1000 * seed + run)
        incidents, count = scored(model, events).incidents, count + len(onsets)
        for onset in onsets:
            since = [(round(found.start - onset, 3), found) for found in incidents]
            for delay, found in [pair for pair in since if 0 <= pair[0] <= IN_TIME][:1]:
                delays.append(delay)
                kinds[found.finding.fault] += 1
    delay = f"{1000 * np.median(delays):.0f} ms" if delays else "none"
    print(f"  {name}: {len(delays)} of {count} in time; median delay {delay}; named {dict(kinds)}")


def report_healthy(model, robot, seed, minutes):
    alarms, statuses = 0, Counter()
    for run in range(round(minutes * 60 / RUN_SECONDS)):
        summary = scored(model, robot(RUN_SECONDS, 1000 * seed + 100 + run))
        alarms, statuses = alarms + len(summary.incidents), statuses + summary.statuses
    shares = ", ".join(f"{n / statuses.total():.2%} {status}" for status, n in statuses.items())
    print(f"  false alarms in {minutes} minutes, with 1 an hour asked: {alarms}; {shares}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--robots", nargs="+", choices=ROBOTS, default=list(ROBOTS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[11, 12])
    parser.add_argument("--minutes", type=int, choices=range(10, 601, 10), default=60, metavar="N")
    args = parser.parse_args()
    for name in args.robots:
        robot, faults = ROBOTS[name]
        for seed in args.seeds:
            print(f"{name}, seed {seed}", flush=True)
            model = trained(robot, seed)
            for fault in faults.items():
                report_faults(model, *fault, seed)
            report_healthy(model, robot, seed, args.minutes)


if __name__ == "__main__":
    main()
