"""Time `train` and `calibrate` on the same simulated data, here and in another checkout.

    git worktree add ../before fd1a782
    python benchmarks/train_speed.py ../before

Each command runs as a user would call it, start-up included, and the checkouts take turns.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parents[1]
ROBOTS, STEPS_A_MINUTE = 10, 3000
COMMANDS = {
    "train": "train data.npz -o {side}.npz",
    "calibrate": "calibrate {side}.npz data.npz -o adapted.npz",
}


def run(checkout, line, folder):
    """Return the seconds, those of the processor, and the peak memory in MB."""
    # Each checkout chooses its own threads.
    plain = {name: value for name, value in os.environ.items() if not name.endswith("_THREADS")}
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "surprise_monitor.cli.main", *line.split()],
        cwd=folder,
        env=plain | {"PYTHONPATH": str(checkout)},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"`{line}` failed in {checkout}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the checkout to compare with")
    parser.add_argument("--robot", default="go2")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--repeats", type=int, default=3, help="the median is given")
    args = parser.parse_args()
    if not (args.other / "surprise_monitor" / "cli" / "main.py").is_file():
        parser.error(f"{args.other} is not a checkout of surprise_monitor")
    sides = {"other": args.other.resolve(), "this": HERE}
    steps = round(args.minutes * STEPS_A_MINUTE / ROBOTS)
    with tempfile.TemporaryDirectory() as folder:
        collect = f"collect --robot {args.robot} --envs {ROBOTS} --steps {steps} --seed 31"
        run(HERE, f"{collect} -o data.npz", folder)
        print("| command | the other checkout | this one | times faster |")
        for name, line in COMMANDS.items():
            rounds = [
                [run(checkout, line.format(side=side), folder) for side, checkout in sides.items()]
                for _ in range(args.repeats)
            ]
            other, this = (
                [statistics.median(figures) for figures in zip(*side, strict=True)]
                for side in zip(*rounds, strict=True)
            )
            cells = ["{:.1f} s, {:.1f} s of CPU, {:.0f} MB".format(*side) for side in (other, this)]
            print(f"| {name} | {' | '.join(cells)} | {other[0] / this[0]:.2f} |", flush=True)


if __name__ == "__main__":
    main()
