"""One servo robot in MuJoCo, which holds whatever targets it was last given."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from surprise_monitor.rollouts.environment import Physics
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.rollouts.loop import Rollout
from surprise_monitor.sim.environment import MujocoEnvironment
from surprise_monitor.sim.servo_robot import ServoRobot

FRICTION_SPREAD = 0.1  # between trials, as the robot meets other parts of a floor
START_SPREAD = 0.01  # rad: two units of an AX-12
SETTLE_SECONDS = 0.4  # for the drop onto the floor to die away


class Played(NamedTuple):
    """The pose before each command and after the last, and the readings before each."""

    poses: np.ndarray
    obs: np.ndarray | None


class ServoEnvironment(MujocoEnvironment):
    """Unlike a walking robot's, its joint positions are recorded whole, as a driver gives them."""

    def __init__(self, robot: ServoRobot, seed: int = 0) -> None:
        self.floor_friction = (
            robot.friction * (1 - FRICTION_SPREAD),
            robot.friction * (1 + FRICTION_SPREAD),
        )
        self.start_spread = START_SPREAD
        super().__init__(robot.physical, 1, seed, math.inf)
        self.body, self.target = self.bodies[0], robot.crouch
        self._sensed = [self.sensor_names.index(name) for name in robot.obs_names]
        self._pose_offset = np.zeros(len(self._sensed), np.float32)
        self._pose_offset[robot.columns["joint_pos"]] = self.pose
        self.columns, self._feet = robot.columns, robot.feet
        self._faults: Sequence[tuple[int, Fault]] = ()

    def act(self, readings: np.ndarray) -> np.ndarray:
        return (self.target - self.pose)[None]

    def step(
        self, action: np.ndarray, physics: Physics | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """A robot that has rolled over stays as it lies."""
        self.advance(action, physics)
        return np.zeros(1, bool), np.zeros(1, bool)

    def observed(self, readings: np.ndarray) -> np.ndarray:
        return np.asarray(readings[..., self._sensed] + self._pose_offset)

    def begin(self, seed: list[int], faults: Sequence[tuple[int, Fault]] = ()) -> None:
        """Set the robot down in its crouch, on a floor drawn from `seed`.

        Each fault comes with the tick of `play` at which it starts.
        """
        self._rng = np.random.default_rng(seed)
        self._apply(self._nominal)
        self.restart(np.ones(1, bool))
        self.body.advance(self.pose, round(SETTLE_SECONDS / self.robot.timestep))
        self.qpos[0], self.qvel[0] = self.body.qpos, self.body.qvel
        self._faults = faults
        if faults:
            self._rollout = Rollout(self, "paper", int(self._rng.integers(1 << 32)))

    def play(self, commands: np.ndarray, sensed: bool) -> Played:
        if self._faults:
            return self._play_with_faults(commands)
        body, substeps = self.body, self.robot.substeps
        qpos, qvel = (
            np.empty((len(commands) + 1, len(body.qpos))),
            np.empty((len(commands), len(body.qvel))),
        )
        for tick, command in enumerate(commands):
            qpos[tick], qvel[tick] = body.qpos, body.qvel
            body.advance(command, substeps)
        qpos[-1] = body.qpos
        if not sensed:
            return Played(qpos, None)
        clean = np.hstack(list(self.sensed_terms(qpos[:-1], qvel).values()))
        noisy = clean + self.noise[self._sensed] * self._rng.standard_normal(clean.shape)
        return Played(qpos, (noisy + self._pose_offset).astype(np.float32))

    def _play_with_faults(self, commands: np.ndarray) -> Played:
        """Several times slower."""
        rollout, poses, readings = self._rollout, [self.qpos[0].copy()], []
        for self.target in commands:
            for fault in (fault for onset, fault in self._faults if onset == self.age[0]):
                rollout.faults.start(fault)
            readings.append(rollout.step().obs[0])
            poses.append(self.qpos[0].copy())
        return Played(np.array(poses), self.observed(np.array(readings)))

    @cached_property
    def _foot_ids(self) -> list[int]:
        return [self.body.model.geom(name).id for name in self._feet]

    def touches(self) -> tuple[list[bool], bool]:
        """Say which feet touch the floor, and whether any part of another body does."""
        touching = set(self.body.data.contact.geom.ravel().tolist())
        bodies = self.body.model.geom_bodyid
        others = {bodies[geom] for geom in touching} - {0, *bodies[self._foot_ids].tolist()}
        return [foot in touching for foot in self._foot_ids], bool(others)
