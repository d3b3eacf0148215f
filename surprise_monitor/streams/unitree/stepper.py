"""Turn 500 Hz of lowstate and lowcmd into steps that keep in phase with the policy."""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from surprise_monitor.streams.unitree.phase import PhaseLock
from surprise_monitor.streams.unitree.robots import UnitreeRobot, check_message
from surprise_monitor.streams.unitree.wire import STICKS

USUAL_RATE = 50.0
TICK_SECONDS = 0.001
SAMPLE_SECONDS = 0.002
LEAD_SECONDS = 1.5 * SAMPLE_SECONDS  # an observation uses only samples from before its action
PATIENCE = 0.35  # of a step, for an action that is late
WIDEST_HOLE = 0.011
COMMAND_SECONDS = 0.1  # an older lowcmd no longer counts as the action
_TICKS = 1 << 32
_LONGEST_STALL = 1000  # ticks; a longer one, or a reboot, starts the clock again


class Step(NamedTuple):
    """`time` runs on the robot's clock, from the arrival of its first message."""

    time: float
    obs: np.ndarray
    action: np.ndarray | None


def sample_weight(offset: float) -> float:
    """Return a quadratic B-spline of a sample's distance in seconds from the observation.

    As two clocks drift, the observation slides between samples. The nearest one would make a step
    jump by 2 ms, and a straight line would halve the noise midway. This does neither.
    """
    distance = abs(offset) / SAMPLE_SECONDS
    return 0.75 - distance**2 if distance < 0.5 else max(1.5 - distance, 0) ** 2 / 2


class Stepper:
    """Give it both topics in the order of their arrival."""

    def __init__(self, robot: UnitreeRobot, dt: float) -> None:
        self.robot, self._dt = robot, dt
        self.states = self.commands = self.repeated_ticks = 0
        self.last_state = b""
        self._recent: deque[tuple[float, bytes]] = deque(maxlen=64)
        self._tick, self._time, self._arrived = -_TICKS // 2, -math.inf, 0.0
        self._lock = PhaseLock(dt, 0)
        self._command, self._values, self._commanded = b"", np.zeros(0, np.float32), -math.inf
        self._changed = -math.inf

    def lowcmd(self, data: bytes, arrived: float) -> None:
        self.commands += 1
        if not self._recent:
            return
        # The latest state dates a command, so the two topics need no common clock.
        spacing = self._time - self._recent[-2][0] if len(self._recent) > 1 else 0
        time = self._commanded = self._time + min(max(arrived - self._arrived, 0), spacing)
        if data == self._command:
            return
        check_message(self.robot.family, "lowcmd", data)
        self._command, values = data, self.robot.command(data)
        if values.tobytes() == self._values.tobytes():
            return
        # Targets that change with every message, as in standing up, say nothing of the phase.
        if time - self._changed > self._dt / 2:
            self._lock.hear_action(time)
        self._values, self._changed = values, time

    def lowstate(self, data: bytes, arrived: float) -> Step | None:
        if len(data) != len(self.last_state):
            check_message(self.robot.family, "lowstate", data)
        self.states += 1
        self.last_state, tick = data, self.robot.tick(data)
        elapsed = (tick - self._tick + _TICKS // 2) % _TICKS - _TICKS // 2
        if abs(elapsed) > _LONGEST_STALL or not self._recent:
            self._time = max(arrived, self._time + _LONGEST_STALL * TICK_SECONDS)
            self._lock = PhaseLock(self._dt, self._time + self._dt)
            self._recent.clear()
        elif elapsed <= 0:
            self.repeated_ticks += 1
            return None
        else:
            self._time += elapsed * TICK_SECONDS
        self._tick, self._arrived = tick, arrived
        self._recent.append((self._time, data))
        step = None
        while self._time >= self._lock.due + PATIENCE * self._dt:
            step = self._step(self._lock.due - LEAD_SECONDS) or step
            self._lock.advance()
        return step

    def _step(self, time: float) -> Step | None:
        near = []
        for at, data in reversed(self._recent):
            if at < time - WIDEST_HOLE:
                break
            near.append((at - time, data))
        weighted = [(w, at, data) for at, data in near if (w := sample_weight(at))]
        total = sum(weight for weight, _, _ in weighted)
        if not total or abs(sum(weight * at for weight, at, _ in weighted)) > 1e-4 * total:
            # A lost sample, or a slower source: draw a line across it.
            before = next(((at, data) for at, data in near if at <= 0), None)
            after = next((at, data) for at, data in reversed(near) if at > 0)
            if before is None or after[0] - before[0] > WIDEST_HOLE:
                return None
            weighted, total = [(-before[0], *after), (after[0], *before)], after[0] - before[0]
        samples = np.array([self.robot.observation(data) for _, _, data in weighted])
        with np.errstate(invalid="ignore", over="ignore"):
            obs = np.dot([weight / total for weight, _, _ in weighted], samples).astype(np.float32)
        obs[-len(STICKS) :] = samples[0, -len(STICKS) :]
        commanded = time - self._commanded < COMMAND_SECONDS
        return Step(time, obs, self.robot.action(self._values, obs) if commanded else None)
