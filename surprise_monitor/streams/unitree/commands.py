"""What the motors are told, from every topic that can command them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from surprise_monitor.streams.unitree.robots import ACTION_TERMS, UnitreeRobot, check_message
from surprise_monitor.streams.unitree.wire import COMMAND_TOPICS, NO_TARGET

COMMAND_SECONDS = 0.1  # an older message no longer counts
NEARLY_NO_TARGET = 0.99 * NO_TARGET  # a sender may have rounded it
ON_THE_LINE = 1e-4  # rad; far above rounding, and far below a policy's change in a step


class _Heard(NamedTuple):
    time: float
    data: bytes
    values: np.ndarray


class Commands:
    """`user_lowcmd` stands in for `lowcmd`, and `arm_sdk` takes the upper body by its weight.

    Attributes:
        values: The command in force, as `UnitreeRobot.command` gives it.
        of_body: The last that was in force without `arm_sdk`.
    """

    def __init__(self, robot: UnitreeRobot) -> None:
        self._robot = robot
        self.values = self.of_body = np.zeros(0, np.float32)
        self._heard = dict.fromkeys(COMMAND_TOPICS, _Heard(-math.inf, b"", self.values))
        self._sources: list[bytes] = []
        self._time = -math.inf
        self._nothing = np.zeros((len(ACTION_TERMS), len(robot.joints)), np.float32)
        self._nothing[0] = NO_TARGET

    def hear(self, topic: str, data: bytes, time: float) -> None:
        """`values` and `of_body` stay the same objects for as long as their numbers do."""
        values = self._heard[topic].values
        if data != self._heard[topic].data:
            check_message(self._robot.family, topic, data)
            values = self._robot.command(data)
        self._heard[topic] = _Heard(time, data, values)
        body, user, arms = self._heard.values()
        body = user if time - user.time < COMMAND_SECONDS else body
        has_body = time - body.time < COMMAND_SECONDS
        weight = self._robot.arm_weight(arms.data) if time - arms.time < COMMAND_SECONDS else 0.0
        if not (has_body or weight > 0):
            return
        self._time = time
        sources = [body.data if has_body else b"", arms.data if weight > 0 else b""]
        if sources == self._sources:
            return
        self._sources, values = sources, body.values if has_body else self._nothing.ravel()
        if has_body and values.tobytes() != self.of_body.tobytes():
            self.of_body = values
        if weight > 0:
            values = self._blended(values, arms.values, min(weight, 1.0))
        if values.tobytes() != self.values.tobytes():
            self.values = values

    def in_force(self, time: float) -> bool:
        return time - self._time < COMMAND_SECONDS

    def _blended(self, body: np.ndarray, arms: np.ndarray, weight: float) -> np.ndarray:
        body, arms = body.reshape(self._nothing.shape), arms.reshape(self._nothing.shape)
        taken = self._robot.upper_body & arms[2:].any(axis=0)
        mixed = np.where(body > NEARLY_NO_TARGET, arms, body * (1 - weight) + arms * weight)
        return np.where(taken, mixed, body).ravel()


class StandingUp:
    """Follows a script that takes limp motors straight to a pose, and holds it for its policy.

    `deploy_real.py` does so under the policy's own gains, so the gains cannot tell.

    Attributes:
        under_way: True from the end of limpness until the targets turn aside or back.
    """

    def __init__(self) -> None:
        self.under_way = self._limp = False
        self._start = self._gone = np.zeros(0)

    @property
    def before_policy(self) -> bool:
        return self._limp or self.under_way

    def hear(self, command: np.ndarray) -> None:
        terms = command.reshape(len(ACTION_TERMS), -1)
        was_limp, self._limp = self._limp, not terms[2:4].any()
        if self._limp or not (was_limp or self.under_way):
            self.under_way = False
            return
        aims = terms[:3].ravel().astype(float)
        if not np.isfinite(aims).all():
            self.under_way = False
        elif was_limp:
            self.under_way, self._start, self._gone = True, aims, np.zeros_like(aims)
        else:
            before, gone = self._gone, aims - self._start
            share = np.clip(before @ gone / (gone @ gone), 0, 1) if gone.any() else 0
            self.under_way = bool(np.abs(before - share * gone).max() < ON_THE_LINE)
            self._gone = gone
