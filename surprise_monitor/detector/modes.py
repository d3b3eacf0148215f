"""Pause the monitor in modes that the model has not learned, unless the robot is falling."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from surprise_monitor.detector import timing

GAINS_KEY = "monitored_gains"
GRACE_SECONDS = 0.5
GAIN_TOLERANCE = 0.05
TILT_LIMIT = 1.0  # rad; where Unitree's own controller drops the robot into damping
UPRIGHT_TILT = 0.5
FALL_SECONDS = 2.5  # from the last upright step: the time to fall, and then to be scored


def gain_channels(labels: Sequence[str]) -> list[int]:
    return [index for index, label in enumerate(labels) if label.startswith(("kp.", "kd."))]


def same_gains(gains: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.asarray((np.abs(gains - others) <= GAIN_TOLERANCE * np.abs(others)).all(axis=-1))


class ModeGate:
    """Decides for each step of one robot whether it is scored."""

    def __init__(self, labels: Sequence[str], dt: float, grace: float = GRACE_SECONDS) -> None:
        name = "projected_gravity.z"
        self._down = labels.index(name) if name in labels else None
        self._grace_steps, self._fall_steps = round(grace / dt), round(FALL_SECONDS / dt)
        self.settling = self._may_fall = 0

    def change(self) -> None:
        self.settling = self._grace_steps

    def admits(self, obs: np.ndarray | None, monitored: bool, driven: bool) -> bool:
        """A robot that tips over while its motors are `driven` is scored, whatever its mode."""
        settled, self.settling = not self.settling, max(self.settling - 1, 0)
        upright = math.nan if obs is None or self._down is None else -obs.item(self._down)
        if upright > math.cos(UPRIGHT_TILT):
            self._may_fall = self._fall_steps * driven
        else:
            self._may_fall = max(self._may_fall - 1, 0)
        return (monitored and settled) or (self._may_fall > 0 and upright < math.cos(TILT_LIMIT))


class GainModes:
    """Tells the mode from the `kp.*` and `kd.*` channels of the action.

    `monitored` has a row of gains for each mode. With no rows, every mode but a limp one is.
    """

    def __init__(
        self, monitored: np.ndarray, obs: Sequence[str], action: Sequence[str], dt: float
    ) -> None:
        self._rows, self._gate = monitored, ModeGate(obs, dt)
        self._channels = np.array(gain_channels(action))
        self._drives = np.array([label.startswith(("kp.", "torque.")) for label in action])
        self._gains, self._mode = b"", (0, True)
        self._known = False

    @property
    def cause(self) -> str:
        row, driven = self._mode
        if row >= 0:
            return "the gains have just changed"
        return (
            "these gains are not those of training" if driven else "the motors are limp or damping"
        )

    def link(self, link: int, obs: np.ndarray) -> int:
        if link in (timing.DROPPED, timing.INVALID):
            return link
        admitted = self._gate.admits(obs, self._mode[0] >= 0, self._mode[1])
        # With no action the mode is unknown, and that must end as stale, not as a pause.
        return link if admitted or not self._known else timing.PAUSED

    def act(self, action: np.ndarray) -> None:
        gains = action[self._channels]
        self._known = not math.isnan(gains.item(0))
        if not self._known or (gains.tobytes() == self._gains and len(self._rows)):
            return
        driven = bool(action[self._drives].any())
        rows = np.flatnonzero(same_gains(gains, self._rows)) if len(self._rows) else [0] * driven
        mode = (int(rows[0]) if len(rows) else -1, driven)
        if self._gains and mode[0] != self._mode[0]:
            self._gate.change()
        self._gains, self._mode = gains.tobytes(), mode


def gated(
    gates: Sequence[GainModes], obs: np.ndarray, action: np.ndarray, links: np.ndarray
) -> np.ndarray:
    """Return the links [T, N] with PAUSED where a robot's mode is not monitored."""
    links = links.copy()
    for robot, gate in enumerate(gates):
        for step, link in enumerate(links[:, robot].tolist()):
            links[step, robot] = gate.link(link, obs[step, robot])
            gate.act(action[step, robot])
    return links
