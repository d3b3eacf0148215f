"""Train a robot's walking policy with rsl-rl's PPO, and measure how well it walks."""

from __future__ import annotations

import copy
from pathlib import Path
from typing import Any

import torch
from rsl_rl.runners import OnPolicyRunner

from surprise_monitor.files import atomic, write_npz
from surprise_monitor.sim.robot import Robot
from surprise_monitor.workflows.walking_task import WalkingTask

NUM_ENVS = 256
CHECKPOINT_EVERY = 50
PPO_SETTINGS: dict[str, Any] = {
    "num_steps_per_env": 24,
    "save_interval": CHECKPOINT_EVERY,
    "obs_groups": {"actor": ["policy"], "critic": ["policy", "hidden"]},
    "algorithm": {"class_name": "PPO", "entropy_coef": 0.005, "gamma": 0.98, "desired_kl": 0.015},
    "actor": {
        "class_name": "MLPModel",
        "hidden_dims": [128, 128, 64],
        "distribution_cfg": {"class_name": "GaussianDistribution", "init_std": 0.8},
    },
    "critic": {"class_name": "MLPModel", "hidden_dims": [128, 128, 64], "obs_normalization": True},
}


def train_policy(robot: Robot, iterations: int, folder: Path, seed: int) -> None:
    """Train into `folder`/policy.npz, going on from the folder's checkpoint if it has one."""
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    task = WalkingTask(robot, NUM_ENVS, seed)
    runner = OnPolicyRunner(task, copy.deepcopy(PPO_SETTINGS), str(folder / "log"))
    checkpoint, done = folder / "checkpoint.pt", 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, weights_only=True)
        runner.alg.load(saved, None, strict=True)
        done = saved["iterations"]
        task.steps_taken = done * PPO_SETTINGS["num_steps_per_env"]
    while done < iterations:
        runner.current_learning_iteration = done
        stretch = min(CHECKPOINT_EVERY, iterations - done)
        runner.learn(stretch)
        done += stretch
        layers = runner.alg.get_policy().mlp.state_dict()
        write_npz(folder / "policy.npz", {f"actor.{k}": v.numpy() for k, v in layers.items()})
        with atomic(checkpoint) as partial:
            torch.save(runner.alg.save() | {"iterations": done}, partial)
