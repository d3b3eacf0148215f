"""Train and score real robots' logs through the command line, with the default settings.

    python benchmarks/real_robots.py ../shared/real -o runs/real

Each robot is a folder of npz recordings. Faults are edited into its held-out runs, one at a time.
"""

import argparse
import csv
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from surprise_monitor.detector.alarm import STATUS_NAMES, anomalies
from surprise_monitor.detector.kinds import COMMAND, JOINT, kind_of
from surprise_monitor.diagnosis import edits
from surprise_monitor.experiments.evaluation.metrics import FOUND_WITHIN_SECONDS, FalseAlarms

SPLITS = {
    "go2": lambda files: [not file.stem.endswith("-2") for file in files],
    "scaler": lambda files: np.arange(len(files)) < 16,
    "g1_arms": lambda files: [file.stem == "first_50" for file in files],
    "husky": lambda files: np.arange(len(files)) % 2 == 0,
}
JUMPS = (0.3, 0.1, 0.04)
MOVING = 0.25  # of a sensor's spread: the span that it covers in the second before, and after
LEAD_SECONDS = 30.0  # of the healthy run before a fault, where it has that much
PER_STEP = ("obs", "actions", "dones", "times")


def command(*arguments):
    main = [sys.executable, "-m", "surprise_monitor.cli.main"]
    subprocess.run([*main, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def scored(model, files, folder):
    """Return each file's rows of scores.csv."""
    command("score", model, *files, "--jobs", 1, "-o", folder / "scores.csv")
    rows = defaultdict(list)
    with (folder / "scores.csv").open() as file:
        for row in csv.DictReader(file):
            rows[Path(row["source"]).name].append(row)
    return [rows[file.name] for file in files]


def statuses(rows):
    return np.array([STATUS_NAMES.index(row["status"]) for row in rows])


def part(arrays, start, end):
    return {k: v[start:end].copy() if k in PER_STEP else v for k, v in arrays.items()}


def false_alarms(model, files, folder):
    dt, runs = float(np.load(files[0])["dt"]), scored(model, files, folder)
    rows = [row for run in runs for row in run]
    found = FalseAlarms(
        sum(len(anomalies(statuses(run))) for run in runs),
        len(rows) * dt / 3600,
        np.mean([row["surprise"] != "" for row in rows]),
        np.mean([row["alarm"] == "1" for row in rows]),
    )
    low, high = found.interval
    changed = np.mean([row["status"] == "changed" for row in rows])
    cells = [f"{60 * found.hours:.1f}", found.total, f"{found.rate:.1f} ({low:.1f} to {high:.0f})"]
    return [*cells, f"{found.alarm_share:.2%}", f"{changed:.0%}"]


def draw(runs, fault, spreads, rng):
    """Return a piece of a run with the fault in it, the fault's step and its channel's name."""
    names, second = list(runs[0]["obs_names"]), round(1 / float(runs[0]["dt"]))
    watch = round(FOUND_WITHIN_SECONDS * second)
    wanted = [
        n
        for n, kind in enumerate(map(kind_of, names))
        if (kind is not COMMAND if fault == "stuck" else kind is JOINT)
    ]
    room = np.array([max(len(run["obs"]) - 2 * watch, 0) for run in runs])
    while wanted:
        run, channel = runs[rng.choice(len(runs), p=room / room.sum())], rng.choice(wanted)
        onset = rng.integers(watch, len(run["obs"]) - watch)
        spans = np.split(run["obs"][onset - second : onset + watch, channel], [second])
        still = min(map(np.ptp, spans)) <= MOVING * spreads[channel]
        ends = "dones" in run and run["dones"][onset - 1 : onset + watch].any()
        if ends or (fault == "stuck" and still):
            continue
        start = max(onset - round(LEAD_SECONDS * second), 0)
        piece = part(run, start, onset + watch + 1)
        if fault == "stuck":
            edits.stick(piece["obs"], channel, onset - start)
        else:
            edits.offset(piece["obs"], channel, fault * rng.choice([-1, 1]), onset - start)
        return piece, onset - start, names[channel]
    return None


def found(model, runs, fault, args, folder):
    """Return each trial's channel, whether it rang in time, its suspect, and how it was named."""
    rng = np.random.default_rng([args.seed, 0 if fault == "stuck" else round(1000 * fault)])
    spreads = np.concatenate([run["obs"] for run in runs]).std(axis=0)
    trials = [draw(runs, fault, spreads, rng) for _ in range(args.trials)]
    if not trials[0]:
        return []
    files = [folder / f"trial-{number:04}.npz" for number in range(len(trials))]
    for file, (piece, *_) in zip(files, trials, strict=True):
        np.savez(file, **piece)
    results = []
    for rows, (_, onset, name) in zip(scored(model, files, folder), trials, strict=True):
        starts = [start for start, _ in anomalies(statuses(rows)) if start >= onset]
        suspect = rows[starts[0]]["channel"] if starts else ""
        kinds = [row["fault"] for row in rows[starts[0] :] if row["fault"]] if starts else [""]
        right = "stuck_sensor" if fault == "stuck" else "encoder_offset"
        verdict = {right: "right", "unknown": "unknown"}.get(kinds[-1], "wrong")
        results.append((name, bool(starts), suspect, verdict))
    for file in files:
        file.unlink()
    return results


def share(results):
    return f"{np.mean([hit for _, hit, *_ in results]):.1%}" if results else "-"


def three_minutes(files, folder):
    """Split a robot's logs, in order, into their first three minutes and the rest."""
    first, rest, left = [], [], 180.0
    for file in files:
        arrays = dict(np.load(file))
        steps = min(round(left / float(arrays["dt"])), len(arrays["obs"]))
        left -= steps * float(arrays["dt"])
        for kept, name, span in ((first, "first", (0, steps)), (rest, "rest", (steps, None))):
            if len((piece := part(arrays, *span))["obs"]) > 1:
                kept.append(folder / f"{name}-{file.name}")
                np.savez(kept[-1], **piece)
    return first, rest


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path)
    parser.add_argument("--robots", nargs="+", default=list(SPLITS), choices=SPLITS)
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args()
    alarms = ["minutes", "false alarms", "an hour (95% interval)", "alarm on", "changed"]
    row(
        "robot",
        *(f"jump of {size}" for size in JUMPS),
        "stuck",
        "part named first",
        "kind right / wrong",
        *alarms,
    )
    for robot in args.robots:
        files, folder = sorted((args.logs / robot).glob("*.npz")), args.output / robot
        folder.mkdir(parents=True, exist_ok=True)
        trains = dict(zip(files, SPLITS[robot](files), strict=True))
        tests, model = [file for file in files if not trains[file]], folder / "model.npz"
        command("train", *filter(trains.get, files), "--false-alarms-per-hour", 5, "-o", model)
        runs = [dict(np.load(file)) for file in tests]
        results = [found(model, runs, fault, args, folder) for fault in (*JUMPS, "stuck")]
        hits = [(name, suspect) for trials in results for name, hit, suspect, _ in trials if hit]
        names = [verdict for trials in results for _, hit, _, verdict in trials if hit]
        kinds = " / ".join(f"{names.count(one) / len(names):.0%}" for one in ("right", "wrong"))
        named = np.mean([a.partition(".")[2] == b.partition(".")[2] for a, b in hits])
        row(robot, *map(share, results), f"{named:.0%}", kinds, *false_alarms(model, tests, folder))
        if robot == "g1_arms":
            for label, is_hand in (("its arms", False), ("its fingers", True)):
                row(label, *(share([t for t in r if ("Hand" in t[0]) == is_hand]) for r in results))
    row("three minutes in a row, then the rest", *alarms)
    for robot in sorted({"g1_arms", "husky"} & set(args.robots)):
        folder = args.output / robot
        first, rest = three_minutes(sorted((args.logs / robot).glob("*.npz")), folder)
        command("train", *first, "--false-alarms-per-hour", 5, "-o", folder / "short.npz")
        row(robot, *false_alarms(folder / "short.npz", rest, folder))


if __name__ == "__main__":
    main()
