"""Time `score` on a bag beside rosbags merely decoding it, and measure its memory.

python benchmarks/bag_speed.py [--minutes 1 10] [--kinds standard usual unitree]
python benchmarks/bag_speed.py --libraries

With --libraries, it compares only the reading of files: ours, rosbags' and mcap's, on a whole file
and on its first 70%.
"""

import argparse
import contextlib
import io
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from mcap.reader import NonSeekingReader, make_reader
from rosbags.highlevel import AnyReader

from surprise_monitor.cli.main import main
from surprise_monitor.experiments.collection import Plan, simulate
from surprise_monitor.recordings.find import find_sources
from surprise_monitor.sim.robot import load_robot

sys.path.append(str(Path(__file__).parents[1] / "test" / "support"))
import messages
import unitree_streams

GO2, LOOP = load_robot("go2"), 6000
PEAK = (
    "import re, sys; from surprise_monitor.cli.main import main; main(sys.argv[1:]);"
    "print(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])"
)


def command(*arguments):
    with contextlib.redirect_stdout(io.StringIO()):
        assert main([str(argument) for argument in arguments]) == 0


def write(kind, path, steps, storage):
    """Two minutes of walking repeat, with a reset or a gap between."""
    if kind == "unitree":
        events = unitree_streams.Session(GO2, 7).walk(min(steps, LOOP) / 50).events
        laps = range(max(steps // LOOP, 1))
        looped = ((time + 122 * lap, *rest) for lap in laps for time, *rest in events)
        return unitree_streams.write_raw_bag(path, looped, messages.rosbag2.StoragePlugin[storage])
    walk = simulate(Plan(GO2, 1, LOOP, 7, episode_seconds=np.inf))[0]

    def events():
        for lap, first in enumerate(range(0, steps, LOOP)):
            start, count = 9 + 122 * lap, min(LOOP, steps - first)
            if kind == "usual":
                yield from messages.robot_events(walk, range(count), start=start)
                continue
            for step in range(count):
                time = start + 0.02 * step
                for topic, message in messages.standard(walk, step, time, episode=lap):
                    yield time, f"/{topic}", message

    return messages.write_storage(path, events(), storage)


def decode(path):
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            reader.deserialize(data, connection.msgtype)


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def by_us(path):
    (bag,) = find_sources([path])
    yield from bag.messages(bag.topics)


def by_rosbags(path):
    with AnyReader([path]) as reader:
        yield from reader.messages()


def by_mcap(path):
    with path.open("rb") as file:
        yield from make_reader(file).iter_messages()


def by_mcap_unindexed(path):
    with path.open("rb") as file:
        yield from NonSeekingReader(file).iter_messages(log_time_order=False)


def counted(read, path):
    """Return the messages that a reader gives before it ends or fails."""
    count = 0
    with contextlib.suppress(Exception):
        for _ in read(path):
            count += 1
    return count


def compare_libraries(storages, folder):
    print("| storage | reader | a minute's messages | time | from the cut file |")
    for storage in storages:
        path = folder / (f"usual{storage}1" + (".bag" if storage == "ROS1" else ""))
        if not path.exists():
            write("usual", path, 3000, storage)
        whole = next(f for f in path.iterdir() if f.suffix != ".yaml") if path.is_dir() else path
        cut = folder / f"cut{whole.suffix}"
        cut.write_bytes(whole.read_bytes()[: int(0.7 * whole.stat().st_size)])
        for read in (
            by_us,
            by_rosbags,
            *((by_mcap, by_mcap_unindexed) if storage == "MCAP" else ()),
        ):
            fastest = min(seconds(counted, read, whole) for _ in range(3))
            counts = f"{counted(read, whole)} | {1000 * fastest:.0f} ms | {counted(read, cut)}"
            print(f"| {storage} | {read.__name__[3:]} | {counts} |", flush=True)


def run(kinds, storages, minutes, folder, repeats=2):
    print("| topics | storage | minutes | rosbags decodes | score | ratio | peak: score, report |")
    for kind in kinds:
        model = GO2.monitor if kind == "standard" else folder / f"{kind}.npz"
        if not model.exists():
            command("train", write(kind, folder / f"{kind}_train", LOOP, "MCAP"), "-o", model)
        for storage in (s for s in storages if (kind, s) != ("unitree", "ROS1")):
            for length in minutes:
                bag = folder / (
                    f"{kind}{storage}{length:g}" + (".bag" if storage == "ROS1" else "")
                )
                if not bag.exists():
                    write(kind, bag, round(3000 * length), storage)
                score = ("score", model, bag, "-o", folder / "scores.csv")
                times = [(seconds(decode, bag), seconds(command, *score)) for _ in range(repeats)]
                theirs, ours = np.min(times or [(np.nan, np.nan)], axis=0)
                peaks = [
                    subprocess.check_output([sys.executable, "-c", PEAK, *arguments]).split()[-1]
                    for arguments in (score, ("report", model, bag, "-o", folder / "report.html"))
                ]
                cells = [kind, storage, f"{length:g}", f"{theirs:.2f} s", f"{ours:.2f} s"]
                cells += [f"{ours / theirs:.2f}", ", ".join(f"{int(p) >> 10} MB" for p in peaks)]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", default=["standard", "usual", "unitree"])
    parser.add_argument("--storages", nargs="+", default=["MCAP", "SQLITE3", "ROS1"])
    parser.add_argument("--minutes", nargs="+", type=float, default=[1, 10])
    parser.add_argument("--repeats", type=int, default=2, help="0 measures memory only")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the bags between runs")
    parser.add_argument("--libraries", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        here = args.keep or Path(scratch)
        if args.libraries:
            compare_libraries(args.storages, here)
        else:
            run(args.kinds, args.storages, args.minutes, here, args.repeats)
