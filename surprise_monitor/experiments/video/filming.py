"""Run one robot through a disturbance, and keep what a video needs."""

from __future__ import annotations

import math

import numpy as np

from surprise_monitor.detector.model import Model
from surprise_monitor.experiments.collection import Plan
from surprise_monitor.experiments.video.clip import Clip
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.sim.robot import Robot

LEAST_WINDOW = 0.5  # the paper's; a kick itself lasts one step


def film(model: Model, plan: Plan) -> Clip:
    """The fault begins in the middle of the plan's span of onsets. The clip ends at a fall."""
    assert plan.fault
    robot = plan.robot
    rollout = robot.rollout(robot.batch or 1, plan.seed, plan.layout, math.inf, plan.day)
    onset, frames, poses = round(np.mean(plan.onset) * robot.rate), [], []
    for step in range(plan.steps):
        if step == onset:
            duration = rollout.faults.start(plan.fault).duration or 0
        poses.append(getattr(rollout.env, "qpos", np.zeros((1, 0)))[0].copy())
        frames.append(rollout.step())
        if frames[-1].done[0]:
            break
    arrays = {"obs": [f.obs[0] for f in frames], "actions": [f.action[0] for f in frames]}
    names = {"obs_names": rollout.view.obs_names, "action_names": rollout.view.action_names}
    recording = from_arrays(arrays | names | {"dt": 1 / robot.rate}, robot.name)
    start = onset / robot.rate
    windows = [(start, start + max(duration, LEAST_WINDOW))] if len(frames) > onset else []
    clip = Clip.of(model, recording.aligned(model.obs, model.action, model.dt), windows)
    described = robot.description if isinstance(robot, Robot) else ""
    return clip._replace(
        title=f"{robot.name}: {plan.fault.kind}", robot=described, poses=np.array(poses)
    )
