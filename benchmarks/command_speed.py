"""Time each command as users call it, at a usual size and at ten times that, and the start-up."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

PROGRAM = Path(sys.executable).with_name("surprise-monitor")
# {n} is 1 or 10. Later commands read what earlier ones wrote.
COMMANDS = {
    "collect, 10 minutes": "collect --envs 10 --steps {steps} --seed 31 -o data{n}.npz",
    "train on that": "train data{n}.npz -o model{n}.npz",
    "calibrate to it": "calibrate model1.npz data{n}.npz -o adapted.npz",
    "score it": "score model1.npz data{n}.npz -o scores.csv",
    "score it as CSV": "score model1.npz data{n}.csv -o scores.csv",
    "report on it": "report model1.npz data{n}.npz -o report.html",
    "inspect it": "inspect data{n}.npz",
    "evaluate, 2 episodes": "evaluate --fault subtle --episodes {two_n} --hours {n}e-2 -o eval{n}",
    "gait, 12 trials": "gait --trials {twelve_n} --seed 31 --no-video -o gait{n}",
    "video, 1 s": "video eval{n} --end {n} -o video.mp4",
    "paper, 160 s of data": (
        "paper --envs 8 --steps {thousand_n} --epochs 2 --pushed {two_n} --episodes {n} "
        "--hours {n}e-2 --seed 31 -o paper{n}"
    ),
    "export": "export model{n}.npz -o model.onnx",
}


def run(arguments, folder):
    """Return the seconds, and the peak memory in MB of the largest process."""
    start = time.perf_counter()
    process = subprocess.Popen([PROGRAM, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def write_csv(path):
    data = np.load(path)
    rows = np.concatenate([data["obs"], data["actions"]], axis=2).swapaxes(0, 1)
    ends = data["dones"].T.copy()
    ends[:, -1] = True
    episodes = np.cumsum(ends) - ends.ravel()
    names = ["time", "episode", *data["obs_names"], *(f"action.{n}" for n in data["action_names"])]
    with path.with_suffix(".csv").open("w") as file:
        print(",".join(names), file=file)
        for step, row in enumerate(row for robot in rows for row in robot):
            print(f"{step * 0.02:.2f}", episodes[step], *row, sep=",", file=file)


def node_start(folder):
    """Return the seconds from starting the monitor to its first score, with a robot running."""
    import rclpy
    from node_speed import DT, Player

    from surprise_monitor.nodes.launching.children import Child, stay_local

    stay_local()
    rclpy.init()
    player, times = Player("robot", dict(np.load(folder / "data1.npz"))), []
    settings = {"model": str(folder / "model1.npz"), "black_box_dir": str(folder)}
    for _ in range(5):
        player.listen_until(time.perf_counter() + 0.5)
        start, player.answers = time.perf_counter(), 0
        child = Child("monitor_node", settings, folder / "log", "/robot")
        while not player.answers and time.perf_counter() < start + 20:
            player.listen_until(player.publish() + DT)
        times.append(time.perf_counter() - start)
        child.stop()
    return np.median(times)


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        here = Path(scratch)
        print("| command | usual | ten times that | ratio |")
        for title, line in COMMANDS.items():
            figures = []
            for n in (1, 10):
                if ".csv -o" in line:
                    # A child inherits this process's peak memory, so that must stay small.
                    with ProcessPoolExecutor(1) as pool:
                        pool.submit(write_csv, here / f"data{n}.npz").result()
                sizes = {"n": n, "two_n": 2 * n, "twelve_n": 12 * n, "steps": 3000 * n}
                sizes["thousand_n"] = 1000 * n
                figures.append(run(line.format(**sizes).split(), here))
            cells = [f"{seconds:.1f} s, {memory:.0f} MB" for seconds, memory in figures]
            ratio = figures[1][0] / figures[0][0]
            print(f"| {title} | {' | '.join(cells)} | {ratio:.1f} |", flush=True)
        helps = [[], *([line.split()[0]] for line in COMMANDS.values())]
        slowest = max(min(run([*name, "--help"], here)[0] for _ in range(3)) for name in helps)
        print(f"the slowest --help takes {slowest:.2f} s")
        print(f"monitor_node gives its first score after {node_start(here):.2f} s")
