"""Run a batch of robots for a number of steps, with one fault in each episode if asked."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.rollouts.loop import Frame, Rollout

ONSET_SECONDS = (2.0, 6.0)  # into an episode: once the robot walks, and long before the end


class Collected(NamedTuple):
    """Frames stacked as [T, N, ...], and each fault that began, with its `env` and `step`."""

    frames: Frame
    faults: list[dict[str, Any]]


def collect(
    rollout: Rollout,
    steps: int,
    fault: Fault | None = None,
    onset: tuple[float, float] = ONSET_SECONDS,
) -> Collected:
    """Collect `steps` steps. A fault begins at a random time within `onset` of each episode."""
    env, labels = rollout.env, []
    robots = env.num_envs
    frames = Frame(
        np.empty((steps, robots, len(rollout.view.obs_names)), np.float32),
        np.empty((steps, robots, len(rollout.view.action_names)), np.float32),
        *np.empty((3, steps, robots), bool),
    )
    fresh, due = np.ones(robots, bool), np.zeros(robots, int)
    for step in range(steps):
        if fault:
            due[fresh] = step + np.round(rollout.rng.uniform(*onset, fresh.sum()) / env.dt)
            for robot in np.flatnonzero(due == step).tolist():
                label = asdict(rollout.faults.start(fault, robot)) | {"env": robot, "step": step}
                # JSON has no infinity, so a fault that lasts has no duration.
                labels.append({key: value for key, value in label.items() if value != np.inf})
        frame = rollout.step()
        for stack, value in zip(frames, frame, strict=True):
            stack[step] = value
        fresh = frame.done
    return Collected(frames, labels)
