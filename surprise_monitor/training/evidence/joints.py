"""Find the channels that are joints' positions, and what else is measured of each."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surprise_monitor.detector import kinds
from surprise_monitor.diagnosis.motors import NONE
from surprise_monitor.training.evidence.steering import Steering
from surprise_monitor.training.kin import kin_of
from surprise_monitor.training.layout import Layout
from surprise_monitor.training.steps import Steps

SMOOTH = 0.35  # an unnamed position changes by less of its spread in a step
SPEED_LIKENESS = 0.6  # a speed's correlation with that change, which noise and lag keep below 1


class Joints(NamedTuple):
    """The position channels, and for each its speed's channel or NONE, and its joint's others.

    The `levelled` ones have their offset told by other channels: better than by the forecast if
    there is a torque, and in its place if there is no motor or no speed.
    """

    positions: list[int]
    speeds: list[int]
    kin: np.ndarray
    levelled: list[int]


def find_joints(steps: Steps, layout: Layout, steering: Steering) -> Joints:
    width, scored = steps.obs.shape[1], layout.scored
    changes = steps.obs - steps.memory[:, :width]
    positions = []
    for channel, repeats in zip(scored, layout.repeaters, strict=True):
        kind = kinds.kind_of(layout.labels[channel])
        maybe = kind in (kinds.UNKNOWN, kinds.PART) or (kind is kinds.SPEED and repeats)
        smooth = maybe and changes[:, channel].std() < SMOOTH
        is_position = kind is kinds.JOINT or channel in steering.position or smooth
        if is_position and not layout.arrays["periods"][channel]:
            positions.append(channel)
    kin, speeds = kin_of(layout.labels)[:, positions], []
    middle = (steps.obs + steps.memory[:, :width])[:, scored]
    middle = (middle - middle.mean(axis=0)) / (middle.std(axis=0) + 1e-9)
    for column, channel in enumerate(positions):
        likeness = middle.T @ changes[:, channel] / (changes[:, channel].std() + 1e-9) / len(middle)
        if kin[scored, column].any():
            likeness *= kin[scored, column]
        speeds.append(scored[likeness.argmax()] if likeness.max() > SPEED_LIKENESS else NONE)
        if speeds[-1] != NONE:
            kin[speeds[-1], column] = True
        kin[width:, column] |= steering.position == channel
        kin[channel, column] = False
    usable = np.concatenate([np.isin(range(width), scored), layout.arrays["action_gain"] > 0])
    has_torque = kin[scored][kinds.having(layout.labels, kinds.TORQUE)[scored]].any(axis=0)
    levelled = [
        channel
        for channel, speed, torque in zip(positions, speeds, has_torque, strict=True)
        if torque or speed == NONE or channel not in steering.position
    ]
    return Joints(positions, speeds, kin & usable[:, None], levelled)
