import csv
import os
import random
import sys
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np
import pytest
from hypothesis import settings

from surprise_monitor.cli.main import main
from surprise_monitor.detector.model import Model
from surprise_monitor.experiments.collection import Plan, simulate
from surprise_monitor.nodes.launching.children import stay_local
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.sim.robot import load_robot

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
stay_local()
# The workers of one run never share a DDS domain, and two runs seldom do.
WORKER = int(os.getenv("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
os.environ["ROS_DOMAIN_ID"] = str(40 + (os.getpgrp() + WORKER) % 50)


@pytest.fixture(autouse=True)
def ros_home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(home := tmp_path_factory.mktemp("ros_home")))
    return home


@pytest.fixture(autouse=True)
def seeded():
    random.seed(0)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parent.parent


@pytest.fixture(scope="session")
def go2():
    return load_robot("go2")


@pytest.fixture(scope="session")
def model(go2):
    return Model.load(go2.monitor)


@pytest.fixture(scope="session")
def walk(go2):
    """Three and a half minutes of nominal walking, with resets."""
    return simulate(Plan(go2, envs=7, steps=1500, seed=501))[0]


@pytest.fixture(scope="session")
def limp(go2):
    """Walking with a weak knee from step 150 on."""
    fault = Fault("weak_motor", 1.0, "RL_calf_joint")
    return simulate(Plan(go2, envs=3, steps=400, seed=502, fault=fault, onset=(3, 3)))[0]


@pytest.fixture(scope="session")
def small_model(walk):
    from surprise_monitor.training.train import TrainingOptions, train

    return train([from_arrays(walk)], TrainingOptions())


@pytest.fixture(scope="session")
def paper_model(walk):
    from surprise_monitor.training.train import TrainingOptions, train

    return train([from_arrays(walk)], TrainingOptions("paper", epochs=3))


@pytest.fixture(scope="session")
def unitree_model(go2):
    from surprise_monitor.training.train import TrainingOptions, train

    return train(
        [from_arrays(simulate(Plan(go2, 24, 500, 503, "unitree", 10))[0])], TrainingOptions()
    )


@pytest.fixture(scope="session")
def real(root):
    if not (folder := root.parent / "shared" / "real").is_dir():
        pytest.skip("the real robots' logs are not here")
    return folder


@pytest.fixture
def cli(capsys):
    """Run a command, check its exit status, and return what it printed."""

    def run(*arguments, status=0):
        try:
            found = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            found = stop.code
        printed = "".join(capsys.readouterr())
        assert found == status, printed
        return printed

    return run


@pytest.fixture
def saved(tmp_path):
    def save(arrays, name="data.npz", **changes):
        kept = {key: value for key, value in (arrays | changes).items() if value is not None}
        np.savez(tmp_path / name, **kept)
        return tmp_path / name

    return save


@pytest.fixture(scope="session")
def ros():
    import rclpy

    rclpy.init()
    yield
    rclpy.shutdown()


@pytest.fixture
def probe(ros, tmp_path):
    from probe import Probe

    probe = Probe(tmp_path)
    yield probe
    probe.ended.set()
    for thread in probe.threads:
        thread.join()
    alive = [child.process.poll() is None for child in probe.children]
    codes = [child.stop() for child in probe.children]
    probe.node.destroy_node()
    for child, was_alive, code in zip(probe.children, alive, codes, strict=True):
        log = child.log.read_text()
        assert "Traceback" not in log and (code == 0 or not was_alive), (child.executable, log)


@pytest.fixture
def score(cli, go2, tmp_path):
    def run(*data, model=go2.monitor):
        cli("score", model, *data, "-o", tmp_path / "scores.csv")
        with (tmp_path / "scores.csv").open(newline="") as file:
            return list(csv.DictReader(file))

    return run
