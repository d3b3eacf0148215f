"""A simulated robot's lowstate and lowcmd, timed as Unitree's own programs time them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from surprise_monitor.rollouts.environment import AS_DESCRIBED, Physics
from surprise_monitor.rollouts.loop import Frame, Rollout
from surprise_monitor.sim.environment import MujocoEnvironment
from surprise_monitor.sim.robot_description import RobotDescription
from surprise_monitor.sim.unitree_view import UnitreeView
from surprise_monitor.streams.unitree.clock import COUNT, EMPTY, MILLISECONDS, TICK_SECONDS
from surprise_monitor.streams.unitree.wire import SAMPLE_SECONDS

# Shares of the range of periods. The computer's load roams, and each step has its own luck.
LOAD_DRIFT, STEP_JITTER = 0.03, 0.2


class ProgramTiming(NamedTuple):
    """How one of Unitree's programs speaks.

    Attributes:
        periods: The policy's shortest and longest period, in nominal ones.
        repeats: Whether lowcmd is sent with every lowstate, and not only when the policy acts.
        every: How many 2 ms samples pass for each lowstate.
    """

    periods: tuple[float, float] = (1.0, 1.0)
    repeats: bool = True
    tick: str = MILLISECONDS
    every: int = 1
    xyzw: bool = False


TIMINGS = {
    "steady": ProgramTiming(),
    "deploy_real": ProgramTiming(periods=(1.1, 1.5), repeats=False),
    "unitree_mujoco": ProgramTiming(tick=EMPTY, every=2),
    "unitree_sim_isaaclab": ProgramTiming(tick=COUNT, every=5, xyzw=True),
}


class Beat(NamedTuple):
    """What is sent in one 2 ms. The command follows the state by `late` seconds."""

    tick: int
    state: np.ndarray | None
    command: np.ndarray | None
    late: float


class LoopEnvironment(MujocoEnvironment):
    """One robot whose policy's period wanders between two multiples of its nominal one.

    Attributes:
        sent: How long after the last sample the next action is sent, in seconds.
        samples: How many samples the last step took.
    """

    def __init__(
        self,
        robot: RobotDescription,
        periods: tuple[float, float],
        seed: int,
        episode_seconds: float,
        day: int | None = AS_DESCRIBED,
    ) -> None:
        super().__init__(robot.at_unitree_rate(), 1, seed, episode_seconds, day)
        self._periods, self._luck = periods, np.random.default_rng([seed, 4])
        self._load, self._usual_lateness = self._luck.uniform(), self._lateness
        self.sent, self.samples = 0.0, self.robot.substeps

    def advance(self, action: np.ndarray, physics: Physics | None = None) -> np.ndarray:
        drift, jitter = self._luck.normal(0, (LOAD_DRIFT, STEP_JITTER))
        self._load = 1 - abs(1 - abs(self._load + drift))
        period = self.dt * np.interp(self._load + jitter, (0, 1), self._periods)
        self._lateness = self._usual_lateness + self.sent
        nanoseconds = round((self.sent + period) * 1e9)
        self.samples, rest = divmod(nanoseconds, round(SAMPLE_SECONDS * 1e9))
        self.sent = rest * 1e-9
        self.robot = replace(self.robot, rate=1 / (self.samples * SAMPLE_SECONDS))
        return super().advance(action, physics)


class Traffic:
    """One robot under its policy. `beats` counts the samples so far."""

    def __init__(
        self,
        robot: RobotDescription,
        timing: ProgramTiming,
        seed: int,
        episode_seconds: float = math.inf,
        day: int | None = AS_DESCRIBED,
    ) -> None:
        self.timing = timing
        self.env = LoopEnvironment(robot, timing.periods, seed, episode_seconds, day)
        longest = math.ceil(timing.periods[1] * self.env.robot.substeps) + 1
        self.view = UnitreeView(self.env, seed, longest)
        self.rollout = Rollout(self.env, self.view, seed)
        self.beats = 0
        self._command: np.ndarray | None = None

    def step(self) -> tuple[Frame, list[Beat]]:
        """Return the next action's frame, and the beats that end with that action."""
        samples, sent = self.env.samples, self.env.sent
        frame = self.rollout.step()
        return frame, list(self.leading_to(frame.action[0], samples, sent))

    def leading_to(self, command: np.ndarray, samples: int, sent: float) -> Iterator[Beat]:
        timing = self.timing
        for left, sample in enumerate(self.view.samples[0, -samples:], 1 - samples):
            self.beats += 1
            count, skipped = divmod(self.beats, timing.every)
            milliseconds = round(self.beats * SAMPLE_SECONDS / TICK_SECONDS)
            tick = {MILLISECONDS: milliseconds, EMPTY: 0, COUNT: count}[timing.tick] % (1 << 32)
            state = None if skipped else sample
            if left:
                yield Beat(tick, state, self._command if timing.repeats else None, 0.0)
            else:
                self._command = command
                yield Beat(tick, state, command, sent)
