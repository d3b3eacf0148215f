"""Run one trial of a gait in MuJoCo."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from surprise_monitor.detector.alarm import ANOMALY
from surprise_monitor.detector.model import Model
from surprise_monitor.errors import InputError
from surprise_monitor.gait.guard import Guard
from surprise_monitor.gait.protection import ProtectedTrial, Seen, TrialResult, is_rolled_over
from surprise_monitor.gait.simulated.closed_loop import closed_loop_trial
from surprise_monitor.gait.substrates import NetworkGait
from surprise_monitor.gait.trial import BLEND_IN, BLEND_OUT, RUN, Gait, distance, trial_targets
from surprise_monitor.monitoring.batch import BatchScorer
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.sim.frames import gravity_in
from surprise_monitor.sim.servo_environment import ServoEnvironment
from surprise_monitor.sim.servo_robot import ServoRobot

PASSING_FAULT_AT = 6.0  # seconds into a trial: in the middle of the gait
GLIMPSE_SECONDS = 3.5  # a few strides of a quick gait, for under a third of a trial's time


class SimulatedTrials:
    """Each trial starts afresh, so its result depends only on its gait, its seed and its faults.

    Attributes:
        poses: The last trial's, before each command and after the last.
    """

    def __init__(self, robot: ServoRobot, dead: Sequence[str] = ()) -> None:
        """`dead` servos give no torque, as with a `dead_motor` fault but three times faster."""
        self.robot, self.env = robot, ServoEnvironment(robot)
        self.env.body.set_gain(np.array([joint not in dead for joint in robot.joints], float))
        self.poses = np.zeros(0)

    def run(
        self,
        gait: Gait,
        seed: list[int],
        model: Model | None = None,
        sensed: bool = False,
        faults: Sequence[Fault] = (),
        usual_lags: Any = 0.0,
    ) -> TrialResult:
        """Only a trial that is watched or `sensed` has the servo check."""
        robot, sensed = self.robot, sensed or model is not None
        guard = self._begin(seed, faults)
        if isinstance(gait, NetworkGait) and gait.substrate == "closed":
            if sensed or faults or robot.leg_joints.shape[1] < 3 or len(robot.feet) != 4:
                raise InputError(
                    "the closed substrate needs four `feet` and three joints a leg, and runs "
                    "with no monitor, recording or fault"
                )
            farthest, self.poses = closed_loop_trial(robot, self.env, gait)
            return TrialResult(farthest)
        trial = ProtectedTrial(robot, gait, usual_lags if model else None, sensed)
        watch = _Watch(model) if model else None
        while True:
            seen = self._play(guard.all(trial.targets), sensed)
            if result := trial.judge(watch.until_alarm(trial, seen) if watch else seen):
                return result

    def estimate(self, gait: Gait, seed: list[int], hopeless: float) -> float:
        """Return a gait's distance. If its first pace leads to under `hopeless`, stop there."""
        guard, targets = self._begin(seed), trial_targets(self.robot, gait)
        glimpse, rest = np.split(targets, [round(GLIMPSE_SECONDS * self.robot.rate)])
        first = self._play(guard.all(glimpse))
        if first.rolled_over:
            return 0.0
        pace = distance(first.start, first.end) / (GLIMPSE_SECONDS - BLEND_IN / 2)
        if (expected := pace * (RUN + (BLEND_IN + BLEND_OUT) / 2)) < hopeless:
            return expected
        last = self._play(guard.all(rest))
        return 0.0 if last.rolled_over else distance(first.start, last.end)

    def _begin(self, seed: list[int], faults: Sequence[Fault] = ()) -> Guard:
        passing = round(PASSING_FAULT_AT * self.robot.rate)
        self.env.begin(seed, [(0 if f.duration == math.inf else passing, f) for f in faults])
        self.poses = self.env.qpos.copy()
        return Guard(self.robot, self.robot.crouch.tolist())

    def _play(self, commands: np.ndarray, sensed: bool = False) -> Seen:
        poses, obs = self.env.play(commands, sensed)
        self.poses = np.vstack([self.poses, poses[1:]])
        rolled_over = is_rolled_over(gravity_in(poses[:, 3:7]))
        return Seen(commands, obs, poses[0], poses[-1], rolled_over=rolled_over)


class _Watch:
    """The commands do not depend on the readings, so scoring afterwards finds the same alarm."""

    def __init__(self, model: Model) -> None:
        self._model, self._scorer = model, BatchScorer(model, 1, explain=False)

    def until_alarm(self, trial: ProtectedTrial, seen: Seen) -> Seen:
        assert seen.obs is not None
        model, recording = self._model, from_arrays(trial.steps_with(seen), "the robot")
        data = recording.aligned(model.obs, model.action, model.dt).whole()
        columns, earlier = (data.obs, data.action, data.link), len(data.link) - len(seen.obs)
        rings = self._scorer.score(*(column[earlier:] for column in columns)).status == ANOMALY
        if not rings.any():
            return seen
        end = int(np.argmax(rings)) + 1
        explained = BatchScorer(model, 1).score(*(column[: earlier + end] for column in columns))
        suspects = explained.finding[-1, 0].channels
        return seen._replace(commands=seen.commands[:end], obs=seen.obs[:end], alarm=suspects)
