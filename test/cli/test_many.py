"""Many files, many workers, a cluster, and more data than memory."""

import csv
import os
import re
import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from messages import standard_events, write_bag

from surprise_monitor.parallel import Workers
from surprise_monitor.recordings import arrays as array_files
from surprise_monitor.recordings.arrays import from_arrays, read_arrays
from surprise_monitor.training.dataset import gather


@pytest.fixture
def archive(limp, walk, saved, tmp_path):
    for day, arrays in enumerate((limp, walk, limp)):
        write_bag(tmp_path / "archive" / f"day{day}", standard_events(arrays, range(300)))
    saved(limp, "archive/more.npz")
    return tmp_path / "archive"


def test_one_unreadable_bag_is_reported_and_the_rest_are_scored(cli, go2, archive, tmp_path):
    next((archive / "day1").glob("*.mcap")).write_bytes(b"not a bag")
    (archive / "cut.npz").write_bytes(b"PK")
    outputs = []
    for jobs in (1, 2):
        printed = cli(
            "score", go2.monitor, archive, "--jobs", jobs, "-o", archive / "scores.csv", status=2
        )
        assert "day1.mcap: it does not start as" in printed and "cut.npz" in printed
        outputs.append((archive / "scores.csv").read_text())
    sources = {row["source"].rpartition("/")[2] for row in csv.DictReader(outputs[0].splitlines())}
    assert sources == {"day0", "day2", "more.npz"} and outputs[0] == outputs[1]


@pytest.fixture(scope="module")
def cluster():
    """A head of our own. Where this process has a network beyond loopback, Ray would bind to it."""
    import psutil

    if set(psutil.net_if_addrs()) - {"lo"} and any(
        s.isup for n, s in psutil.net_if_stats().items() if n != "lo"
    ):
        pytest.skip("Ray is only started in a network namespace with nothing but loopback")
    import ray
    from ray.cluster_utils import Cluster

    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    head = Cluster(
        True, head_node_args={"num_cpus": 2, "include_dashboard": False, "object_store_memory": 2e8}
    )
    yield head.address
    ray.shutdown()
    head.shutdown()


def test_a_cluster_gives_what_one_core_gives(cli, go2, archive, cluster, tmp_path):
    commands = {
        "data.npz": ("collect", "--envs", 20, "--steps", 60),
        "scores.csv": ("score", go2.monitor, archive),
        "trials.csv": ("evaluate", "--fault", "shove", "--episodes", 3, "--hours", 0.01),
        "comparison.json": (
            "gait",
            "--robot",
            "test-function",
            "--learner",
            "svr",
            "--seeds",
            3,
            "--trials",
            12,
        ),
    }
    for name, command in commands.items():
        for where, option in (("here", ("--jobs", 1)), ("there", ("--cluster", cluster))):
            cli(
                *command,
                *option,
                "-o",
                tmp_path / where / (name if command[0] in ("collect", "score") else ""),
            )
        here, there = (tmp_path / where / name for where in ("here", "there"))
        if name == "data.npz":
            np.testing.assert_array_equal(np.load(here)["obs"], np.load(there)["obs"])
        else:
            assert here.read_bytes() == there.read_bytes()


def test_a_worker_killed_in_the_middle_costs_no_result(cluster, tmp_path):
    def square(number):
        if number == 5 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return number**2

    assert list(Workers(cluster=cluster).map(square, range(12), "")) == [n**2 for n in range(12)]
    assert int((tmp_path / "killed").read_text()) != os.getpid()


def test_an_address_where_no_cluster_answers_is_refused_at_once(tmp_path):
    command = [
        sys.executable,
        "-m",
        "surprise_monitor.cli.main",
        "collect",
        "--cluster",
        "127.0.0.1:1",
    ]
    done = subprocess.run(
        [*command, "-o", tmp_path / "a.npz"], capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, "no Ray cluster answers" in done.stderr) == (2, True)


@pytest.mark.parametrize("layout", ["by robot", "flat", "by column", "compressed"])
def test_an_npz_reads_the_same_in_small_chunks(walk, tmp_path, monkeypatch, layout):
    episode = np.broadcast_to((np.arange(1500) // 137)[:, None, None], (1500, 7, 1))
    arrays = walk | {
        "obs": np.dstack([episode, walk["obs"]]),
        "obs_names": ["episode", *walk["obs_names"]],
    }
    expected, stored = from_arrays(arrays).whole(), dict(arrays)
    for key in ("obs", "actions", "dones", "fell", "fault_active"):
        if layout == "flat":
            stored |= {key: arrays[key].reshape(10500, *arrays[key].shape[2:]), "num_envs": 7}
        elif layout == "by column":
            stored[key] = np.asfortranarray(arrays[key])
    (np.savez_compressed if layout == "compressed" else np.savez)(tmp_path / "a.npz", **stored)
    monkeypatch.setattr(array_files, "CHUNK_VALUES", 7 * 49 * 137)
    assert (expected.link < 0).sum() == 7 * 11
    for found, wanted in zip(read_arrays(tmp_path / "a.npz").whole(), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-9)


def test_training_data_larger_than_its_memory_is_sampled_evenly(walk, saved, monkeypatch):
    monkeypatch.setattr(array_files, "CHUNK_VALUES", 100_000)
    obs = np.concatenate([walk["obs"]] * 40)
    obs[..., 0] = np.linspace(0, 1, len(obs))[:, None]
    recording = read_arrays(saved({"obs": obs, "actions": np.concatenate([walk["actions"]] * 40)}))
    tracemalloc.start()
    data = gather([recording], gigabytes=0.08)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * obs.nbytes and re.search(r"a random 0\.1[89]", data.notes[0])
    places = [run.obs[0, 0] for run in data.runs]
    assert np.histogram(places, 3, (0, 1))[0].min() >= 5
    assert sum(len(run.link) for run in data.everything()) == 60_000 * 7
