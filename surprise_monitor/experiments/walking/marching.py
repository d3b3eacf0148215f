"""A biped's reflex of marching to its gait clock. The policy learns what to add to it.

Left to explore, PPO settles on standing still with both feet down.
"""

from __future__ import annotations

import re

import numpy as np

from surprise_monitor.sim.robot_description import RobotDescription

SWING_BEND = {"hip_pitch": -0.3, "knee": 0.6, "ankle(?!_roll)": -0.3}  # rad, at mid-swing
SWING_FROM = 0.25  # a foot swings while the clock's sine is past this, to its side
_SIDES = np.array([1.0, -1.0])
_GAIN = 1000.0  # an ELU of so large an input is a ReLU


def swing(sine: np.ndarray) -> np.ndarray:
    """Return how far each foot is lifted, from 0 to 1, as [N, left and right]."""
    return np.asarray(((sine[:, None] * _SIDES - SWING_FROM) / (1 - SWING_FROM)).clip(0))


def swing_actions(robot: RobotDescription) -> np.ndarray:
    """Return the action that lifts each foot fully, as [left and right, joints]."""
    bends = [
        [
            sum(bend for part, bend in SWING_BEND.items() if re.search(f"{side}_{part}", name))
            for name in robot.joints
        ]
        for side in ("left", "right")
    ]
    return np.array(bends) / robot.action_scale


def with_reflex(layers: dict[str, np.ndarray], robot: RobotDescription) -> dict[str, np.ndarray]:
    """Build the reflex into an ELU network, as two more units in each hidden layer."""
    columns, scales = robot.policy_columns()
    sine = columns.tolist().index(robot.sensor_names.index("phase.sin"))
    built: dict[str, np.ndarray] = {}
    last = len(layers) - 2
    for index in range(0, last + 1, 2):
        weight, bias = layers[f"{index}.weight"], layers[f"{index}.bias"]
        extra_outputs = (0, 2) if index < last else (0, 0)
        extra_inputs = (0, 2) if index > 0 else (0, 0)
        weight, bias = np.pad(weight, (extra_outputs, extra_inputs)), np.pad(bias, extra_outputs)
        if index == 0:
            weight[-2:, sine], bias[-2:] = _GAIN * _SIDES / scales[sine], -_GAIN * SWING_FROM
        elif index < last:
            weight[-2:, -2:] = np.eye(2)
        else:
            weight[:, -2:] = swing_actions(robot).T / (_GAIN * (1 - SWING_FROM))
        built |= {f"{index}.weight": weight, f"{index}.bias": bias}
    return built
