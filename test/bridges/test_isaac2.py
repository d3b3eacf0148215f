"""Isaac Lab 2.2 and 2.3, as far as a stand-in for them goes. Each run is a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

STAND_IN = Path(__file__).parent / "isaac2" / "stand_in.py"
FAULTS = ("push", "steady_pull", "payload", "weak_motor", "encoder_offset")


@pytest.fixture
def policy(tmp_path):
    """It asks both joints for 1 rad."""
    weights = {"actor.0.weight": np.zeros((2, 8), "f4"), "actor.0.bias": np.ones(2, "f4")}
    np.savez(tmp_path / "policy.npz", **weights)
    return tmp_path / "policy.npz"


def run(version, *arguments, status=0):
    command = [sys.executable, STAND_IN, version, *map(str, arguments)]
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    done = subprocess.run(command, capture_output=True, text=True, env=variables)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def collect(task, policy, status=0):
    options = ("--task", task, "--policy", policy, "--envs", 2, "--steps", 5)
    output = ("-o", policy.with_name("data.npz"))
    return run("2.2.0", "surprise_monitor.cli.main", "collect", *options, *output, status=status)


def test_collect_starts_takes_the_play_twin_and_prints_its_summary(policy):
    assert "5 steps x 2 environments" in collect("Isaac-Walk-v0", policy)
    data = np.load(policy.with_name("data.npz"))
    speed = data["obs"][..., data["obs_names"].tolist().index("velocity_commands.x")]
    np.testing.assert_allclose(speed, 0.7)


@pytest.mark.parametrize("version", ["2.2.0", "2.3.2"])
def test_faults_reach_the_robot_under_unitree_rl_labs_play_settings(version, policy, tmp_path):
    run(version, "faults", "Unitree-Walk", policy, tmp_path, *FAULTS)
    nominal, *faulty = np.load(tmp_path / "obs.npy").swapaxes(0, 1)
    change = {kind: obs - nominal for kind, obs in zip(FAULTS, faulty, strict=True)}
    assert nominal[-1, 3] == 1
    assert change["push"][1, 0] == pytest.approx(0.5 * 0.9)
    assert change["steady_pull"][-1, 0] == pytest.approx(0.05 * 15 * 9.81 / 75, rel=0.03)
    assert change["payload"][1, 0] == pytest.approx(0.1 / 1.12 - 0.1)
    np.testing.assert_allclose(change["weak_motor"][-1, -2:], [0, -0.3], atol=1e-3)
    np.testing.assert_allclose(change["encoder_offset"][-1, -2:], [0, 0.04], atol=1e-6)


@pytest.mark.parametrize(
    ("task", "status", "cause"),
    [
        ("Isaac-Wlak-v0", 2, "error: unknown task 'Isaac-Wlak-v0'; the nearest are Isaac-Walk-v0"),
        ("Raises", 1, "ZeroDivisionError"),
        ("Killed", 130, ""),
    ],
)
def test_a_failure_keeps_its_message_and_its_status(policy, task, status, cause):
    printed = collect(task, policy, status)
    assert cause in printed and ("Traceback" in printed) == (status == 1)


def test_the_bridge_reports_a_wrong_policy_with_its_status(policy):
    np.savez(policy, **{"actor.0.weight": np.zeros((2, 9)), "actor.0.bias": np.ones(2)})
    parameters = ("--ros-args", "-p", "task:=Unitree-Walk", "-p", f"policy:={policy}")
    printed = run("2.3.0", "surprise_monitor.nodes.main", "isaac_bridge", *parameters, status=2)
    assert "takes 9 inputs" in printed
