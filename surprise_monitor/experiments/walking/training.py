"""Train a robot's walking policy with rsl-rl's PPO, and measure how well it walks."""

from __future__ import annotations

import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rsl_rl.runners import OnPolicyRunner

from surprise_monitor.errors import InputError
from surprise_monitor.experiments.walking.marching import with_reflex
from surprise_monitor.experiments.walking.task import WalkingTask
from surprise_monitor.files import atomic, write_npz
from surprise_monitor.sim.robot import Robot
from surprise_monitor.sim.scene import leg_joints

NUM_ENVS = 256  # far fewer than on a GPU, since each is stepped in turn
CHECKPOINT_EVERY = 50  # iterations; the most that a stopped run loses
WHOLE_BODY_SHARE = 0.1  # of the iterations, with the arms free; the legs already walk by then
ARM_EXPLORATION = 0.15  # small, so that freeing the arms does not upset the walk
BIPED_EXPLORATION = 0.6  # of a quadruped's, since a biped falls more easily
PPO_SETTINGS: dict[str, Any] = {
    "num_steps_per_env": 24,
    "save_interval": CHECKPOINT_EVERY,
    "obs_groups": {"actor": ["policy"], "critic": ["critic"]},
    "algorithm": {"class_name": "PPO", "entropy_coef": 0.005, "gamma": 0.98, "desired_kl": 0.015},
    "actor": {
        "class_name": "MLPModel",
        "hidden_dims": [128, 128, 64],
        "distribution_cfg": {"class_name": "GaussianDistribution", "init_std": 0.8},
    },
    "critic": {"class_name": "MLPModel", "hidden_dims": [128, 128, 64], "obs_normalization": True},
}


def train_policy(robot: Robot, iterations: int, folder: Path, seed: int) -> None:
    """Train into `folder`/policy.npz, going on from the folder's checkpoints if it has any.

    A robot with arms learns to walk with them locked, which is several times faster to simulate,
    and then trains as a whole.
    """
    if len(robot.feet) != 4 and not (len(robot.feet) == 2 and robot.phase_period):
        raise InputError(
            f"training {robot.name} needs `feet`: the names of 4 foot geoms, or of 2 (left first) "
            "and a `phase_period`"
        )
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    legs, start = {name: robot.joints[name] for name in leg_joints(robot)}, None
    if arms := {name: joint.pose for name, joint in robot.joints.items() if name not in legs}:
        legs_only = WalkingTask(
            replace(robot, joints=legs, locked=robot.locked | arms), NUM_ENVS, seed
        )
        start = _learn(legs_only, round(iterations * (1 - WHOLE_BODY_SHARE)), folder / "legs")
    task = WalkingTask(robot, NUM_ENVS, seed)
    _learn(task, iterations, folder, start and _with_arms(start, task, list(legs)))


def _with_arms(saved: dict[str, Any], task: WalkingTask, legs: list[str]) -> dict[str, Any]:
    """Widen a legs-only actor. At first it ignores the arms and holds them at their pose."""
    actor = dict(saved["actor_state_dict"])
    last = 2 * len(PPO_SETTINGS["actor"]["hidden_dims"])
    outputs = np.isin(task.sim.joint_names, legs)

    def widened(weights: torch.Tensor, kept: np.ndarray, rest: float = 0.0) -> torch.Tensor:
        wide = weights.new_full((len(kept), *weights.shape[1:]), rest)
        wide[kept] = weights
        return wide

    actor["mlp.0.weight"] = widened(actor["mlp.0.weight"].T, task.leg_inputs).T
    for name in (f"mlp.{last}.weight", f"mlp.{last}.bias"):
        actor[name] = widened(actor[name], outputs)
    spread = "distribution.std_param"
    actor[spread] = widened(actor[spread], outputs, ARM_EXPLORATION)
    return saved | {"actor_state_dict": actor, "optimizer_state_dict": None}


def _learn(
    task: WalkingTask, iterations: int, folder: Path, saved: dict[str, Any] | None = None
) -> dict[str, Any]:
    settings = copy.deepcopy(PPO_SETTINGS)
    if task.biped:
        settings["actor"]["distribution_cfg"]["init_std"] *= BIPED_EXPLORATION
    runner = OnPolicyRunner(task, settings, str(folder / "log"))
    checkpoint, done = folder / "checkpoint.pt", 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, weights_only=True)
    if saved:
        parts = {"actor": True, "critic": True, "optimizer": bool(saved["optimizer_state_dict"])}
        runner.alg.load(saved, parts, strict=True)
        done = saved["iterations"]
        task.steps_taken = done * PPO_SETTINGS["num_steps_per_env"]
    while done < iterations:
        runner.current_learning_iteration = done
        stretch = min(CHECKPOINT_EVERY, iterations - done)
        runner.learn(stretch)
        done += stretch
        layers = {k: v.numpy() for k, v in runner.alg.get_policy().mlp.state_dict().items()}
        layers = with_reflex(layers, task.sim.robot) if task.biped else layers
        write_npz(folder / "policy.npz", {f"actor.{k}": v for k, v in layers.items()})
        with atomic(checkpoint) as partial:
            torch.save(runner.alg.save() | {"iterations": done}, partial)
    return dict(runner.alg.save(), iterations=done)
