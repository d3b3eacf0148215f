"""Our own parsers, on damaged input and past their limits. Only an InputError may come out."""

import json
import resource
import subprocess
import sys
import zipfile
from contextlib import closing, suppress

import numpy as np
import pyarrow as pa
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from surprise_monitor import InputError, Monitor
from surprise_monitor.detector.model import HEADER_KEY
from surprise_monitor.gait.session import Session
from surprise_monitor.gait.setup import Setup
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.recordings.open import open_recordings
from surprise_monitor.streams.channel_map import load_map, parse_map

ATOMS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6)
VALUES = st.recursive(
    ATOMS,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3)
    ),
    max_leaves=6,
)
ARRAYS = st.builds(
    np.full,
    st.lists(st.integers(0, 4), max_size=4),
    st.sampled_from([0, -7, 1e300, np.nan, "a", True, 1j, 2**62]),
)


def mutations(content, count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        changed = bytearray(content)
        for _ in range(rng.integers(1, 5)):
            start = int(rng.integers(len(changed)))
            changed[start : start + rng.integers(2)] = rng.choice(
                [b"", b"\n", b"9", b"-", b"[", b",", rng.bytes(1)]
            )
        yield bytes(changed)


def with_one_replaced(tree, data):
    keys = (
        list(tree) if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ()
    )
    if not keys or data.draw(st.integers(0, 3)) == 3:
        return data.draw(VALUES)
    key, copy = data.draw(st.sampled_from(keys)), tree.copy()
    copy[key] = with_one_replaced(tree[key], data)
    return copy


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@settings(max_examples=400)
@given(st.data())
def test_a_model_with_any_part_replaced_works_or_is_refused(root, scratch, data):
    arrays = dict(np.load(root / "test" / "data" / "model_v1.npz"))
    if data.draw(st.integers(0, 3)):
        header = json.loads(arrays[HEADER_KEY].tobytes())
        arrays[HEADER_KEY] = np.frombuffer(
            json.dumps(with_one_replaced(header, data)).encode(), "u1"
        )
    else:
        arrays[data.draw(st.sampled_from([*arrays, "monitored_gains"]))] = data.draw(ARRAYS)
    np.savez(scratch / "model.npz", **arrays)
    with suppress(InputError):
        monitor = Monitor.load(scratch / "model.npz")
        verdicts = [monitor.step(np.full(48, step), np.zeros(12)) for step in (0, 0, 50)]
        assert verdicts[0].alarm and len(verdicts[-1].channels) <= 3


@settings(max_examples=400)
@given(st.data())
def test_a_map_with_any_part_replaced_parses_or_is_refused(root, data):
    content = yaml.safe_load((root / "config" / "example_map.yaml").read_text())
    content["mode"] = {"topic": "mode", "monitor": ["walk"], "grace": 1}
    with suppress(InputError):
        assert parse_map(with_one_replaced(content, data) or {}).rate > 0


@settings(max_examples=400)
@given(
    st.dictionaries(
        st.sampled_from(
            [
                "obs",
                "actions",
                "dones",
                "times",
                "dt",
                "num_envs",
                "obs_names",
                "step_links",
                "fell",
            ]
        ),
        ARRAYS,
        max_size=3,
    )
)
def test_arrays_of_any_shape_and_type_are_read_or_refused(changes):
    with suppress(InputError):
        recording = from_arrays(
            {"obs": np.ones((4, 2, 3)), "actions": np.ones((4, 2, 1))} | changes
        )
        assert recording.whole().obs.shape[1:] == (recording.robots, recording.obs.width)


def test_files_with_bytes_changed_are_read_or_refused(cli, root, tmp_path):
    np.savez(tmp_path / "a.npz", obs=np.ones((3, 2)), actions=np.ones((3, 1)), obs_names=["a", "b"])
    (tmp_path / "a.csv").write_text(
        "time,a,action.b\n" + "".join(f"{n / 50},{n},1.5\n" for n in range(9))
    )
    (tmp_path / "b.csv").write_text(
        "%time,field.name0,field.position0\n"
        + "".join(f"{n * 20_000_000},knee,{n}.5\n" for n in range(9))
    )
    (tmp_path / "c.csv").write_text("".join(f'"2026-03-01 10:00:0{n}";{n},5\n' for n in range(9)))
    columns = {"time": np.arange(9) / 50, "q": [[n, 1.5] for n in range(9)]}
    parquet.write_table(pa.table(columns), tmp_path / "a.parquet")
    (tmp_path / "a.yaml").write_text((root / "config" / "example_map.yaml").read_text())
    cli("gait", "--robot", "test-function", "--learner", "random", "--trials", 3, "-o", tmp_path)

    def resume(_):
        with closing(Session(Setup("test-function", "random"), tmp_path, 5).log) as log:
            assert len(log.rows) <= 3

    def read(path):
        assert len(open_recordings([path])[0].whole().obs)

    readers = {
        "a.npz": read,
        **dict.fromkeys(("a.csv", "b.csv", "c.csv", "a.parquet"), read),
        "a.yaml": load_map,
        "trials.csv": resume,
        "setup.json": resume,
    }
    for name, reader in readers.items():
        whole, refused = (tmp_path / name).read_bytes(), 0
        for content in mutations(whole, 300):
            (tmp_path / name).write_bytes(content)
            try:
                reader(tmp_path / name)
            except InputError:
                refused += 1
            assert (tmp_path / name).read_bytes() == content
        (tmp_path / name).write_bytes(whole)
        assert refused > 50


def zeros_in_a_zip(path, key, shape):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(f"{key}.npy", "w") as file,
    ):
        np.lib.format.write_array_header_1_0(
            file, {"descr": "|u1", "fortran_order": False, "shape": shape}
        )
        for _ in range(min(np.prod(shape) >> 20, 300)):
            file.write(bytes(1 << 20))


BOMBS = {
    "a.npz: its shape": lambda path: zeros_in_a_zip(path, "obs", (1 << 40, 4)),
    "a.npz: the limit is 268,435,456": lambda path: zeros_in_a_zip(path, "obs", (300 << 20, 1)),
    "a.npz: the limit is 1024": lambda path: zeros_in_a_zip(path, "obs", (1, 200 << 20)),
    "a.npz: the limit is 256": lambda path: zeros_in_a_zip(path, HEADER_KEY, (300 << 20,)),
    "a.yaml: aliases unfold": lambda path: path.write_text(
        "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    ),
    "a.yaml: recursion": lambda path: path.write_text("[" * 200_000),
    "a.yaml: over the limit": lambda path: path.write_text("#" * (2 << 20)),
    "a.csv: a line of over": lambda path: path.write_text("time,a\n" + "1" * (30 << 20)),
    "a.csv: columns; the limit": lambda path: path.write_text("time" + ",a" * 100_000),
}


@pytest.mark.parametrize("bomb", BOMBS)
def test_past_a_limit_it_refuses_under_a_cap_on_memory_and_processor_time(tmp_path, bomb):
    name, cause = bomb.split(": ")
    BOMBS[bomb](path := tmp_path / name)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (250 << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    command = [
        sys.executable,
        "-m",
        "surprise_monitor.cli.main",
        "inspect",
        path,
        *["--map", path] * name.endswith("yaml"),
    ]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
