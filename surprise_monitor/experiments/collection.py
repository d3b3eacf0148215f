"""Collect from simulated robots on every core. The result does not depend on how many there are."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from surprise_monitor.errors import InputError
from surprise_monitor.parallel import Workers
from surprise_monitor.recordings.arrays import MAX_ARRAY_BYTES
from surprise_monitor.rollouts.collect import ONSET_SECONDS, collect
from surprise_monitor.rollouts.environment import AS_DESCRIBED
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.rollouts.loop import EnvironmentMaker, Rollout

T = TypeVar("T")
ENVS_PER_SHARD = 16  # fixed, so that the data does not depend on the number of cores
BRIEF_STEPS = 20_000  # fewer are simulated sooner than workers start
_PER_STEP = ("obs", "actions", "dones", "fell", "fault_active")


@dataclass(frozen=True)
class Plan:
    robot: EnvironmentMaker
    envs: int
    steps: int
    seed: int
    layout: str = "paper"
    episode_seconds: float = 20.0
    fault: Fault | None = None
    onset: tuple[float, float] = ONSET_SECONDS
    day: int | None = AS_DESCRIBED  # or, with None, a day of its own for each robot

    def shards(self) -> list[Plan]:
        """A simulator with a fixed batch fills each shard, so it may run more robots than asked."""
        batch = self.robot.batch
        starts = range(0, self.envs, batch or ENVS_PER_SHARD)
        seeds = np.random.SeedSequence(self.seed).generate_state(len(starts), np.uint64).tolist()
        return [
            replace(self, envs=batch or min(ENVS_PER_SHARD, self.envs - start), seed=seed)
            for start, seed in zip(starts, seeds, strict=True)
        ]

    def probe(self) -> Rollout:
        """Return a small rollout, to ask for its channels and to check faults against."""
        return self.robot.rollout(self.robot.batch or 1, self.seed, self.layout, math.inf)


def simulate(plan: Plan) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Return a recording's arrays and its fault labels, from this process alone."""
    rollout = plan.robot.rollout(plan.envs, plan.seed, plan.layout, plan.episode_seconds, plan.day)
    frames, faults = collect(rollout, plan.steps, plan.fault, plan.onset)
    arrays = {
        **dict(zip(_PER_STEP, frames, strict=True)),
        "obs_names": rollout.view.obs_names,
        "action_names": rollout.view.action_names,
        "dt": rollout.env.dt,
        "times": np.arange(plan.steps) * rollout.env.dt,
    }
    return arrays, faults


def in_parallel(
    work: Callable[[Plan], T], plans: Sequence[Plan], workers: Workers, title: str
) -> Iterator[T]:
    brief = sum(plan.envs * plan.steps for plan in plans) <= BRIEF_STEPS and workers == Workers()
    lives_here = plans[0].robot.batch is not None
    return (Workers(1) if brief or lives_here else workers).map(work, plans, title)


def collect_arrays(
    plan: Plan, workers: Workers = Workers()
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    probe = plan.probe()
    size = 4 * plan.envs * plan.steps * (len(probe.view.obs_names) + len(probe.view.action_names))
    if size > MAX_ARRAY_BYTES:
        raise InputError(
            f"that would be {size >> 30} GB, and a file may hold {MAX_ARRAY_BYTES >> 30}; "
            "collect several files with different seeds"
        )
    if plan.fault:
        probe.faults.check(plan.fault)
    shards = plan.shards()
    results = in_parallel(simulate, shards, workers, "collecting")
    if len(shards) == 1:
        (only,) = results
        return only
    # Each shard is let go once it is copied, so the data is never held twice.
    joined: dict[str, Any] = {}
    faults, first, envs = [], 0, sum(shard.envs for shard in shards)
    for shard, (arrays, labels) in zip(shards, results, strict=True):
        joined = joined or arrays | {key: _widened(arrays[key], envs) for key in _PER_STEP}
        for key in _PER_STEP:
            joined[key][:, first : first + shard.envs] = arrays[key]
        faults += [fault | {"env": first + fault["env"]} for fault in labels]
        first += shard.envs
    return joined, faults


def _widened(array: np.ndarray, envs: int) -> np.ndarray:
    return np.empty((len(array), envs, *array.shape[2:]), array.dtype)
