"""Real Isaac Lab on the CPU: `make test-isaac`. Each simulation is a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import assets
import numpy as np
import pytest
from std_srvs.srv import Trigger
from waiting import PATIENCE

HERE = Path(__file__).parent
TASKS = {"go2": "UnitreeGo2", "g1": "G1", "h1": "H1"}
SIZES = {"go2": (48, 12), "g1": (123, 37), "h1": (69, 19)}
GO2 = "Isaac-Velocity-Flat-UnitreeGo2"


def python(*arguments, status=0):
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    printed = done.stdout + done.stderr
    assert done.returncode == status and "Traceback" not in printed, printed[-3000:]
    return printed


def command(*arguments, status=0):
    return python("-m", "surprise_monitor.cli.main", *arguments, status=status)


@pytest.fixture(scope="session", autouse=True)
def offline_assets(tmp_path_factory):
    os.environ["ISAACSIM_ASSET_ROOT"] = str(root := tmp_path_factory.mktemp("assets"))
    assets.write_all(root)


@pytest.fixture(scope="session", params=TASKS)
def trained(request, tmp_path_factory):
    folder, task = (
        tmp_path_factory.mktemp(request.param),
        f"Isaac-Velocity-Flat-{TASKS[request.param]}",
    )
    python(HERE / "assets.py", request.param, task, folder / "policy.pt")
    options = ("--task", task, "--policy", folder / "policy.pt")
    command("collect", *options, "--envs", 48, "--steps", 700, "-o", folder / "data.npz")
    command("train", folder / "data.npz", "-o", folder / "model.npz")
    return request.param, task, folder


def test_collected_data_has_the_papers_sizes_and_the_managers_names(trained):
    robot, _, folder = trained
    data = np.load(folder / "data.npz")
    assert (data["obs"].shape[2], data["actions"].shape[2]) == SIZES[robot]
    names, joints = data["obs_names"].tolist(), [n.split(".")[1] for n in data["action_names"]]
    assert names[9:12] == [f"velocity_commands.{axis}" for axis in ("x", "y", "yaw")]
    assert names[12:] == [f"{t}.{j}" for t in ("joint_pos", "joint_vel", "actions") for j in joints]
    running = ~data["dones"][:-1]
    np.testing.assert_allclose(
        data["obs"][1:, :, -len(joints) :][running], data["actions"][:-1][running]
    )
    assert data["fell"].sum() < 48


def test_a_push_rings_the_live_alarm(trained, probe):
    _, task, folder = trained
    probe.start("monitor_node", model=str(folder / "model.npz"), use_sim_time=True, stale_seconds=2)
    bridge = probe.start("isaac_bridge", task=task, policy=str(folder / "policy.pt"), seed=3)
    probe.start(
        "push_node", timing="manual", size=1.0, direction=[0.0, 1.0, 0.0], use_sim_time=True
    )
    probe.until(lambda: len(probe.heard["surprise"]) > 150 and probe.status == "ok", 5 * PATIENCE)
    probe.until(lambda: probe.call("push/now", Trigger).success)
    probe.reaches("anomaly")
    probe.until(lambda: any(probe.values("disturbance")))
    bridge.process.terminate()
    assert bridge.process.wait(PATIENCE) == 0  # Isaac Lab takes several seconds to close


@pytest.mark.parametrize("trained", ["go2"], indirect=True)
def test_evaluate_applies_faults_to_the_physics_and_the_readings(trained):
    _, task, folder = trained
    faults = ("shove", "dead_motor", "encoder_offset", "action_delay")
    options = ("--task", task, "--policy", folder / "policy.pt", "--model", folder / "model.npz")
    sizes = ("--episodes", 8, "--hours", 0.02, "--severity", 3)
    command("evaluate", *options, *sizes, "--fault", *faults, "-o", folder)
    results = json.loads((folder / "results.json").read_text())
    # This policy was not trained here. It stumbles, so the alarm level is high; the ranks tell.
    assert all(results["faults"][kind]["auroc"] > 0.9 for kind in faults)
    assert results["false_alarms"]["alarm_share"] < 0.05


def test_each_physical_fault_moves_only_its_own_robot():
    assert "all checks passed" in python(HERE / "standing.py")


@pytest.mark.parametrize("kind", ["manager", "direct"])
def test_the_wrapper_publishes_what_a_users_loop_sees(kind):
    assert "all checks passed" in python(HERE / "own_loop.py", kind)


@pytest.mark.parametrize(
    ("task", "shape", "cause"),
    [
        ("Isaac-Velocity-Flat-Go3", (12, 48), f"nearest are {GO2}"),
        (GO2, (12, 45), "takes 45 inputs"),
    ],
)
def test_a_wrong_task_or_policy_gives_one_message(tmp_path, task, shape, cause):
    np.savez(
        tmp_path / "p.npz", **{"actor.0.weight": np.zeros(shape), "actor.0.bias": np.zeros(12)}
    )
    options = ("--task", task, "--policy", tmp_path / "p.npz", "--envs", 1)
    printed = command("collect", *options, "-o", tmp_path / "data.npz", status=2)
    assert all(word in printed.splitlines()[-1] for word in cause.split())
