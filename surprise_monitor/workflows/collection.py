"""Collect from simulated robots on every core. The result does not depend on how many there are."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from surprise_monitor.errors import InputError
from surprise_monitor.recordings.arrays import MAX_ARRAY_BYTES
from surprise_monitor.rollouts.collect import ONSET_SECONDS, collect
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.rollouts.loop import Rollout
from surprise_monitor.sim.environment import MujocoEnvironment
from surprise_monitor.sim.robot import Robot

T = TypeVar("T")
ENVS_PER_SHARD = 16
_PER_STEP = ("obs", "actions", "dones", "fell", "fault_active")


@dataclass(frozen=True)
class Plan:
    robot: Robot
    envs: int
    steps: int
    seed: int
    layout: str = "paper"
    episode_seconds: float = 20.0
    fault: Fault | None = None
    onset: tuple[float, float] = ONSET_SECONDS

    def shards(self) -> list[Plan]:
        starts = range(0, self.envs, ENVS_PER_SHARD)
        seeds = np.random.SeedSequence(self.seed).generate_state(len(starts), np.uint64).tolist()
        return [
            replace(self, envs=min(ENVS_PER_SHARD, self.envs - start), seed=seed)
            for start, seed in zip(starts, seeds, strict=True)
        ]


def simulate(plan: Plan) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Return a recording's arrays and its fault labels, from this process alone."""
    env = MujocoEnvironment(plan.robot, plan.envs, plan.seed, plan.episode_seconds)
    rollout = Rollout(env, plan.layout, plan.seed)
    frames, faults = collect(rollout, plan.steps, plan.fault, plan.onset)
    arrays = {
        **dict(zip(_PER_STEP, frames, strict=True)),
        "obs_names": rollout.obs_names,
        "action_names": rollout.action_names,
        "dt": env.dt,
        "times": np.arange(plan.steps) * env.dt,
    }
    return arrays, faults


def in_parallel(
    work: Callable[[Plan], T], plans: Sequence[Plan], jobs: int | None, title: str
) -> Iterator[T]:
    """Yield each plan's result in order, and show progress in steps."""
    total = sum(plan.envs * plan.steps for plan in plans)
    # Starting workers takes about a second, which is as long as 10,000 steps.
    pool = Parallel(jobs or (-1 if total > 20_000 and len(plans) > 1 else 1), return_as="generator")
    with tqdm(total=total, desc=title, unit=" steps", unit_scale=True, disable=None) as bar:
        for plan, result in zip(plans, pool(map(delayed(work), plans)), strict=True):
            bar.update(plan.envs * plan.steps)
            yield result


def collect_arrays(
    plan: Plan, jobs: int | None = None
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    size = 4 * plan.envs * plan.steps * (len(plan.robot.sensor_names) + len(plan.robot.joints))
    if size > MAX_ARRAY_BYTES:
        raise InputError(
            f"that would be {size >> 30} GB, and a file may hold {MAX_ARRAY_BYTES >> 30}; "
            "collect several files with different seeds"
        )
    if plan.fault:
        plan.fault.draw(tuple(plan.robot.joints), np.random.default_rng())  # checks the target
    parts = list(in_parallel(simulate, plan.shards(), jobs, "collecting"))
    joined = {
        key: np.concatenate([arrays[key] for arrays, _ in parts], axis=1) for key in _PER_STEP
    }
    faults = [
        fault | {"env": fault["env"] + shard * ENVS_PER_SHARD}
        for shard, (_, labels) in enumerate(parts)
        for fault in labels
    ]
    return parts[0][0] | joined, faults
