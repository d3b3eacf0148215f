"""Weigh the symptoms: the chance of each kind of fault in each part.

It is a small network that treats all parts alike, fitted to simulated faults on several robots by
benchmarks/fit_referee.py.
"""

from __future__ import annotations

from functools import cache
from pathlib import Path

import numpy as np

from surprise_monitor.diagnosis.network import affine, silu
from surprise_monitor.files import read_npz

UNKNOWN = "unknown"
OF_MOTORS = ("weak_motor", "dead_motor", "joint_friction", "swapped_joints")
OF_PARTS = (
    *OF_MOTORS,
    "encoder_offset",
    "gyro_bias",
    "sensor_offset",
    "stuck_sensor",
    "sensor_noise",
)
OF_THE_ROBOT = (
    "action_delay",
    "wrong_action_scale",
    "dropped_observations",
    "push",
    "load",
    "slip",
)
OF_ACTIONS = ("swapped_joints", "action_delay", "wrong_action_scale")
KINDS = (*OF_PARTS, *OF_THE_ROBOT, UNKNOWN)
FILE = Path(__file__).with_name("referee.npz")
MAX_BYTES = 1 << 24


@cache
def weights() -> dict[str, np.ndarray]:
    return read_npz(FILE, "referee", MAX_BYTES)


def chances(table: np.ndarray, possible: np.ndarray) -> np.ndarray:
    """Take the symptoms, and which kinds each row can have. Return [rows, kinds], summing to 1."""
    layers, members = weights(), []
    for member in range(len(layers["first"])):
        first, second, own, shared, head = (
            layers[name][member] for name in ("first", "second", "own", "shared", "head")
        )
        seen = silu(affine(silu(affine(table, first)), second))
        parts, whole = seen[:-1], seen[-1]
        context = np.concatenate([parts.max(axis=0), parts.mean(axis=0), whole])
        logits = affine(silu(affine(seen, own) + affine(context, shared)), head)
        logits = np.where(possible, logits, -np.inf)
        odds = np.exp(logits - logits.max())
        members.append(odds / odds.sum())
    return np.asarray(np.mean(members, axis=0))
