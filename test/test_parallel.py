"""Many files, many workers and a cluster."""

import csv
import os
import pickle
import signal
import subprocess
import sys

import numpy as np
import pytest
from messages import standard_events, write_bag

from surprise_monitor.parallel import Workers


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


def test_many_short_files_share_one_compiled_step(cli, go2, limp, saved, tmp_path, monkeypatch):
    native = pytest.importorskip("surprise_monitor.monitoring.runners.native")
    files = [saved(limp, f"day{number}.npz") for number in range(3)]
    monkeypatch.setattr("surprise_monitor.analysis.archive.BRIEF_BYTES", 0)
    # As a worker is, each part is given a copy of the job.
    monkeypatch.setattr(
        Workers,
        "map",
        lambda _, job, parts, __: (pickle.loads(pickle.dumps(job))(p) for p in parts),
    )
    before = native._compiled.cache_info()
    cli("score", go2.monitor, *files, "-o", tmp_path / "scores.csv")
    after = native._compiled.cache_info()
    assert (after.misses - before.misses, after.hits - before.hits) == (1, 2)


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
