"""Time each command as users call it, at a usual size and at ten times that, and the start-up.

python benchmarks/command_speed.py [--only PATTERN] [--folder DIR]

The usual data is ten minutes of a Go2. It comes in each shape in which data grows: a longer run,
more robots, more files or more faults. Ten times that repeats the same minutes.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import surprise_monitor

PROGRAM = Path(sys.executable).with_name("surprise-monitor")
MODEL = Path(surprise_monitor.__file__).parent / "sim/robots/go2/monitor.npz"
MINUTE = 3000  # steps
SHAPES = {
    "run": "one run",
    "robots": "100 robots",
    "files": "10 files",
    "faulty": "a fault in each episode",
    "table": "one run as CSV",
    "tables": "10 CSV files",
}
READERS = {
    "score": ("score {model} {data} -o scores.csv", SHAPES),
    "report": ("report {model} {data} -o report.html", ("run", "robots", "files", "faulty")),
    "health": ("health {model} {data} -o health", ("run", "robots", "files")),
    "evaluate --model": ("evaluate --model {model} {data} -o proof", ("run", "robots", "files")),
    "inspect": ("inspect {data}", ("run", "tables")),
    "calibrate": ("calibrate {model} {data} -o adapted.npz", ("run",)),
    "train": ("train {data} -o trained.npz", ("run",)),
}
# {n} is 1 or 10. `video` reads what `evaluate` wrote.
OTHERS = {
    "collect, 10 minutes": "collect --envs 10 --steps {steps} --seed 31 -o collected.npz",
    "evaluate, 2 episodes": "evaluate --fault subtle --episodes {two_n} --hours {n}e-2 -o eval{n}",
    "video, 1 s": "video eval{n} --end {n} -o video.mp4",
    "gait, 12 trials": "gait --trials {twelve_n} --seed 31 --no-video -o gait{n}",
    "paper, 160 s of data": (
        "paper --envs 8 --steps {thousand_n} --epochs 2 --pushed {two_n} --episodes {n} "
        "--hours {n}e-2 --seed 31 -o paper{n}"
    ),
}
ONE_SIZE = {"export": "export {model} -o model.onnx"}


def run(arguments, folder):
    """Return the seconds, and the peak memory in MB of the largest process."""
    start = time.perf_counter()
    process = subprocess.Popen([PROGRAM, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def reshaped(source, robots, steps, first=0):
    """Lay the robots' runs end to end as episodes, and deal them out again from step `first`."""
    arrays = dict(np.load(source))
    arrays["dones"][-1] = True
    dealt = {key: arrays[key] for key in ("obs_names", "action_names", "dt")}
    for key in ("obs", "actions", "dones"):
        line = np.concatenate(arrays[key].swapaxes(0, 1))
        dealt[key] = line[(first + np.arange(robots * steps).reshape(robots, steps).T) % len(line)]
    return dealt


def write_csv(path, arrays):
    ends = arrays["dones"][:, 0]
    rows = np.hstack([arrays["obs"][:, 0], arrays["actions"][:, 0]])
    columns = np.column_stack([np.arange(len(rows)) * arrays["dt"], np.cumsum(ends) - ends, rows])
    actions = (f"action.{name}" for name in arrays["action_names"])
    header = ",".join(["time", "episode", *arrays["obs_names"], *actions])
    np.savetxt(path, columns, "%.8g", ",", header=header, comments="")


def write_data(folder, shape, n):
    source = folder.with_name("faulty.npz" if shape == "faulty" else "healthy.npz")
    files = 10 * n if shape in ("files", "tables") else 1
    robots = 100 * n if shape == "robots" else 1
    steps = 10 * n * MINUTE // (files * robots)
    folder.mkdir()
    for number in range(files):
        arrays = reshaped(source, robots, steps, number * steps)
        if shape in ("table", "tables"):
            write_csv(folder / f"day{number}.csv", arrays)
        else:
            np.savez(folder / f"day{number}.npz", **arrays)


def collected(here, name):
    if not (here / f"{name}.npz").exists():
        fault = "--fault weak_motor --severity 1" if name == "faulty" else ""
        # On one day, since their runs are joined as one robot's.
        line = f"collect --envs 10 --steps {MINUTE} --seed 31 --day 5 {fault} -o {name}.npz"
        run(line.split(), here)


def data_of(here, shape, n):
    if not (folder := here / f"{shape}{n}").exists():
        collected(here, "faulty" if shape == "faulty" else "healthy")
        # A child inherits this process's peak memory, so that must stay small.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_data, folder, shape, n).result()
    return folder


def jobs():
    """Yield each row's title, command, shape of data and sizes."""
    for name, (line, shapes) in READERS.items():
        for shape in shapes:
            yield f"{name}, {SHAPES[shape]}", line, shape, (1, 10)
    yield from ((title, line, None, (1, 10)) for title, line in OTHERS.items())
    yield from ((title, line, None, (1,)) for title, line in ONE_SIZE.items())


def measured(here, line, shape, n):
    values = {"n": n, "two_n": 2 * n, "twelve_n": 12 * n, "thousand_n": 1000 * n}
    values |= {"steps": MINUTE * n, "model": MODEL, "data": shape and data_of(here, shape, n)}
    return run([word.format(**values) for word in line.split()], here)


def node_start(folder):
    """Return the seconds from starting the monitor to its first score, with a robot running."""
    import rclpy
    from node_speed import DT, Player

    from surprise_monitor.nodes.launching.children import Child, stay_local

    stay_local()
    rclpy.init()
    player, times = Player("robot", dict(np.load(folder / "healthy.npz"))), []
    settings = {"model": str(MODEL), "black_box_dir": str(folder)}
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the rows whose titles match, or start-up")
    parser.add_argument("--folder", type=Path, help="keeps the data between runs")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        here = (args.folder or Path(scratch)).resolve()
        here.mkdir(parents=True, exist_ok=True)
        print("| command | usual | ten times that | ratio |")
        for title, line, shape, sizes in jobs():
            if re.search(args.only, title):
                figures = [measured(here, line, shape, n) for n in sizes]
                cells = [f"{seconds:.1f} s, {memory:.0f} MB" for seconds, memory in figures]
                cells += [f"{figures[1][0] / figures[0][0]:.1f}"] if figures[1:] else ["", ""]
                print(f"| {title} | {' | '.join(cells)} |", flush=True)
        if re.search(args.only, "start-up"):
            helps = [[], *([name] for name in {line.split()[0] for _, line, _, _ in jobs()})]
            slowest = max(min(run([*name, "--help"], here)[0] for _ in range(3)) for name in helps)
            print(f"the slowest --help takes {slowest:.2f} s")
            collected(here, "healthy")
            print(f"monitor_node gives its first score after {node_start(here):.2f} s")
