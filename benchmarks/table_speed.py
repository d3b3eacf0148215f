"""Time each reader of tables beside pyarrow's bare read of the same files, and measure its memory.

python benchmarks/table_speed.py [--hours 1 4] [--kinds csv parquet ...]

Ours opens the data and goes through every step. pyarrow only loads the files: the faster of its
whole-file and its streaming reader counts. Both get one thread. "To NumPy" is the ratio to
pyarrow's read followed by one copy of its numbers into a float32 array.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from surprise_monitor.recordings.open import open_recordings
from surprise_monitor.recordings.options import ReadOptions

RATE, JOINTS, EPISODE, REPEATS = 50, 12, 1000, 3
PEAK = (
    "import re, sys; from surprise_monitor.cli.main import main; main(sys.argv[1:]);"
    "print(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])"
)


def noise(rows, names):
    values = np.random.default_rng(0).standard_normal((len(names), rows), np.float32)
    return dict(zip(names, values, strict=True))


def stamps(rows, rate):
    """Unix times, each off by up to a tenth of a period."""
    return 1.7e9 + (np.arange(rows) + np.random.default_rng(1).uniform(-0.1, 0.1, rows)) / rate


def write_csv(path, columns, header=True):
    with path.open("wb") as file:
        file.write(f"{','.join(columns)}\n".encode() if header else b"")
        options = csv.WriteOptions(include_header=False, quoting_style="none")
        csv.write_csv(pa.table(columns), file, options)


def write_lerobot(folder, steps, per_file):
    rng, step = np.random.default_rng(0), np.arange(steps)
    columns = {
        key: pa.FixedSizeListArray.from_arrays(rng.standard_normal(26 * steps, np.float32), 26)
        for key in ("observation.state", "action")
    }
    info = {"fps": RATE, "features": {key: {"names": None} for key in columns}}
    columns |= {"timestamp": np.float32(step % EPISODE / RATE), "frame_index": step % EPISODE}
    columns |= {"episode_index": step // EPISODE, "index": step, "task_index": 0 * step}
    for part in ("meta", "data/chunk-000"):
        (folder / part).mkdir(parents=True)
    (folder / "meta/info.json").write_text(json.dumps(info))
    for start in range(0, steps, per_file):
        table = pa.table(columns).slice(start, per_file)
        parquet.write_table(table, folder / f"data/chunk-000/{start:09}.parquet")


def write(kind, folder, steps):
    names = [*(f"q{n}" for n in range(4 * JOINTS)), *(f"action.{n}" for n in range(JOINTS))]
    if kind.startswith("lerobot"):
        write_lerobot(folder, steps, EPISODE if kind == "lerobot2" else 400 * EPISODE)
    elif kind == "rostopic":
        times = (stamps(steps, RATE) * 1e9).astype(int)
        columns = {"%time": times + 300_000, "field.header.seq": np.arange(steps)}
        columns |= {"field.header.stamp": times, "field.header.frame_id": ["base"] * steps}
        columns |= {f"field.name{n}": [f"joint_{n}"] * steps for n in range(JOINTS)}
        fields = [
            f"field.{f}{n}" for f in ("position", "velocity", "effort") for n in range(JOINTS)
        ]
        write_csv(folder / "arm.csv", columns | noise(steps, fields))
    elif kind == "sensors":
        files = ("imu", 200, names[:10]), ("joints", 100, names[10:48]), ("actions", 50, names[48:])
        for name, rate, own in files:
            rows = steps * rate // RATE
            write_csv(folder / f"{name}.csv", {"time": stamps(rows, rate)} | noise(rows, own))
    elif kind == "headerless":
        write_csv(folder / "run.csv", noise(steps, names), header=False)
    elif kind == "csv":
        write_csv(folder / "run.csv", {"time": stamps(steps, RATE)} | noise(steps, names))
    else:
        columns = noise(steps, names)
        if kind == "parquet-rounded":  # as pandas saves the readings of real, quantised sensors
            columns = {name: values.astype(float).round(3) for name, values in columns.items()}
        table = pa.table({"time": stamps(steps, RATE)} | columns)
        parquet.write_table(table, folder / "run.parquet")


def whole(folder):
    for path in folder.rglob("*.parquet"):
        parquet.ParquetFile(path).read(use_threads=False)
    for path in folder.glob("*.csv"):
        csv.read_csv(path, csv.ReadOptions(use_threads=False))


def streamed(folder):
    for path in folder.rglob("*.parquet"):
        sum(map(len, parquet.ParquetFile(path).iter_batches(use_threads=False)))
    for path in folder.glob("*.csv"):
        sum(map(len, csv.open_csv(path, csv.ReadOptions(use_threads=False))))


def as_arrays(folder):
    for path in folder.rglob("*.parquet"):
        for batch in parquet.ParquetFile(path).iter_batches(use_threads=False):
            flat = [c.flatten() if pa.types.is_nested(c.type) else c for c in batch.columns]
            np.concatenate(
                [column.to_numpy() for column in flat], dtype=np.float32, casting="unsafe"
            )


def ours(folder):
    (recording,) = open_recordings([folder], ReadOptions(row_rate=RATE))
    return sum(len(chunk.time) for chunk in recording.chunks())


def seconds(read, folder):
    start = time.process_time()
    read(folder)
    return time.process_time() - start


READS = whole, streamed, as_arrays, ours

if __name__ == "__main__":
    kinds = ["csv", "headerless", "rostopic", "sensors", "parquet", "parquet-rounded"]
    kinds += ["lerobot2", "lerobot3"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, nargs="+", default=[1, 4])
    parser.add_argument("--kinds", nargs="+", choices=kinds, default=kinds)
    args = parser.parse_args()
    pa.set_cpu_count(1)
    print("| Kind | Hours | MB | pyarrow, s | Ours, s | Ratio | To NumPy | Peak of `inspect`, MB |")
    for kind in args.kinds:
        for hours in args.hours:
            with tempfile.TemporaryDirectory() as scratch:
                write(kind, folder := Path(scratch), steps := round(hours * 3600 * RATE))
                assert ours(folder) == steps
                runs = [[seconds(r, folder) for r in READS] for _ in range(REPEATS)]
                *bare, arrays, own = np.min(runs, axis=0)
                command = [sys.executable, "-c", PEAK, "inspect", scratch, "--rate", str(RATE)]
                peak = int(subprocess.check_output(command).split()[-1]) / 1024
                size = sum(file.stat().st_size for file in folder.rglob("*.*")) / 1e6
            to_numpy = f"{own / arrays:.2f}" if kind.startswith(("parquet", "lerobot")) else ""
            print(
                f"| {kind} | {hours:g} | {size:.0f} | {min(bare):.3f} | {own:.3f} | "
                f"{own / min(bare):.2f} | {to_numpy} | {peak:.0f} |",
                flush=True,
            )
