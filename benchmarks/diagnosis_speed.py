"""Time `health` and `evaluate` on an hour of logs, and on more, beside `score`."""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from command_speed import run

from surprise_monitor.sim.robot import load_robot

COMMANDS = (
    "score {model} {data} --jobs 1 -o scores.csv",
    "health {model} {data} -o health",
    "evaluate --model {model} {data} -o proof",
)


def lengthen(short, path, hours):
    """Lay the robots' runs end to end, as one robot's episodes, until the hours are full."""
    arrays, steps = dict(np.load(short)), round(hours * 180_000)
    arrays["dones"][-1] = True
    long = {
        key: np.resize(arrays[key].swapaxes(0, 1), (steps, 1, *arrays[key].shape[2:]))
        for key in ("obs", "actions", "dones")
    }
    np.savez(path, **long, **{key: arrays[key] for key in ("obs_names", "action_names", "dt")})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--robots", nargs="+", default=["go2", "g1"])
    parser.add_argument("--hours", nargs="+", type=float, default=[1, 4])
    args = parser.parse_args()
    print("| robot | hours | score | health | evaluate |")
    with tempfile.TemporaryDirectory() as scratch:
        here = Path(scratch)
        for robot in args.robots:
            run(
                f"collect --robot {robot} --envs 6 --steps 3000 --seed 32 -o short.npz".split(),
                here,
            )
            for hours in args.hours:
                # A child inherits this process's peak memory, so that must stay small.
                with ProcessPoolExecutor(1) as pool:
                    pool.submit(lengthen, here / "short.npz", here / "long.npz", hours).result()
                names = {"model": load_robot(robot).monitor, "data": "long.npz"}
                figures = [
                    run([w.format(**names) for w in line.split()], here) for line in COMMANDS
                ]
                cells = [f"{s:.1f} s ({s / figures[0][0]:.1f}x), {mb:.0f} MB" for s, mb in figures]
                print(f"| {robot} | {hours:g} | {' | '.join(cells)} |", flush=True)
