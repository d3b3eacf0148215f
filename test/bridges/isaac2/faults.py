"""Collect each fault, and none, in one process. Arguments: the task, a policy, a folder, faults."""

import sys
from pathlib import Path

import numpy as np

from surprise_monitor.bridges.isaac_task import open_task
from surprise_monitor.rollouts.collect import collect
from surprise_monitor.rollouts.faults import Fault

name, policy, folder, *kinds = sys.argv[1:]
with open_task(name, Path(policy), len(kinds) + 1, 0) as task:
    rollout = task.rollout(len(kinds) + 1, 0, "paper", 20)
    for robot, kind in enumerate(kinds, 1):
        target = "knee" if "motor" in kind or "encoder" in kind else None
        rollout.faults.start(Fault(kind, 1, target, direction=(1, 0, 0)), robot)
    np.save(Path(folder) / "obs.npy", collect(rollout, 40).frames.obs)
