"""Measure how well a policy follows random commands."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from tqdm import trange

from surprise_monitor.rollouts.loop import Rollout
from surprise_monitor.sim.environment import MujocoEnvironment
from surprise_monitor.sim.robot import Robot


class Quality(NamedTuple):
    falls: int
    velocity_error: float
    turn_error: float


def measure_walking(robot: Robot, episodes: int, seed: int) -> Quality:
    """Errors are means over every step, from the true velocity, command jumps included."""
    env = MujocoEnvironment(robot, episodes, seed)
    rollout, falls, errors = Rollout(env, seed=seed), 0, []
    for _ in trange(round(env.episode_steps), desc="walking", disable=None):
        truth = env.truth()
        planar = np.linalg.norm(truth["base_lin_vel"][:, :2] - env.command[:, :2], axis=1)
        errors.append(
            (planar.mean(), np.abs(truth["base_ang_vel"][:, 2] - env.command[:, 2]).mean())
        )
        falls += int(rollout.step().fell.sum())
    return Quality(falls, *np.mean(errors, axis=0).tolist())
