"""Run one trial of a gait in MuJoCo."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from surprise_monitor.detector.alarm import ANOMALY
from surprise_monitor.detector.model import Model
from surprise_monitor.errors import InputError
from surprise_monitor.gait.driver import steps_of
from surprise_monitor.gait.guard import Guard
from surprise_monitor.gait.substrates import NetworkGait
from surprise_monitor.gait.trial import (
    Gait,
    check_lags,
    distance,
    laggards,
    servo_check,
    trial_targets,
)
from surprise_monitor.monitoring.batch import BatchScorer
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.sim.frames import gravity_in
from surprise_monitor.sim.servo_environment import ServoEnvironment
from surprise_monitor.sim.servo_robot import ServoRobot

CLOSED_SECONDS, MOST_REVERSALS, LEAST_MOVE = 3.0, 960, 1e-5
PASSING_FAULT_AT = 6.0  # seconds into a trial


class SimulatedTrial(NamedTuple):
    """`suspects` is set if an alarm ended it, and `poses` then ends there."""

    distance: float
    poses: np.ndarray
    steps: dict[str, Any] | None = None
    suspects: str = ""
    in_check: bool = False


class SimulatedTrials:
    """Each trial starts afresh, so its result depends only on its gait, its seed and its faults."""

    def __init__(self, robot: ServoRobot) -> None:
        self.robot, self.env = robot, ServoEnvironment(robot)

    def run(
        self,
        gait: Gait,
        seed: list[int],
        model: Model | None = None,
        sensed: bool = False,
        faults: Sequence[Fault] = (),
        usual_lags: Any = 0.0,
    ) -> SimulatedTrial:
        robot, sensed = self.robot, sensed or model is not None
        self.env.begin(seed)
        if isinstance(gait, NetworkGait) and gait.substrate == "closed":
            if sensed or faults or robot.leg_joints.shape[1] < 3 or len(robot.feet) != 4:
                raise InputError(
                    "the closed substrate needs four `feet` and three joints a leg, and runs "
                    "with no monitor, recording or fault"
                )
            return self._closed_loop(gait)
        check = servo_check(robot)[: None if sensed else 0]
        commands = Guard(robot, robot.crouch.tolist()).all(
            np.vstack([check, trial_targets(robot, gait)])
        )
        onsets = [
            0 if f.duration == math.inf else round(PASSING_FAULT_AT * robot.rate) for f in faults
        ]
        if faults:
            poses, obs = self.env.play_with_faults(commands, list(zip(onsets, faults, strict=True)))
        else:
            poses, obs = self.env.play(commands, sensed)
        rolled_over = gravity_in(poses[-1:, 3:7])[0, 2] > 0
        trial = SimulatedTrial(
            0.0 if rolled_over else distance(poses[len(check)], poses[-1]), poses
        )
        if obs is None:
            return trial
        trial = trial._replace(steps=steps_of(robot, obs, commands))
        if not model:
            return trial
        end, suspects = _first_alarm(trial, model)
        late = laggards(robot, check_lags(robot, obs[:end], commands), usual_lags)
        if not (late or suspects):
            return trial
        suspects = suspects if end <= len(check) or not late else ()
        named = " ".join(dict.fromkeys([*late, *suspects]))
        end = min(end, len(check)) if late else end
        return SimulatedTrial(math.nan, poses[:end], None, named, end <= len(check))

    def _closed_loop(self, gait: NetworkGait) -> SimulatedTrial:
        """The draft's trial: its greatest distance, and an early end for a fall or for jitter."""
        robot, env, body = self.robot, self.env, self.env.body
        guard, poses = Guard(robot, robot.crouch.tolist()), [body.qpos.copy()]
        directions, reversals = np.zeros(len(robot.joints)), 0
        for tick in range(round(CLOSED_SECONDS * robot.rate)):
            touches, fallen = env.touches()
            if fallen or reversals > MOST_REVERSALS:
                break
            angles = body.qpos[env.joint_qpos]
            targets = gait.respond(
                robot, tick / robot.rate, angles, touches, _attitude(poses[0], body.qpos)
            )
            body.advance(np.array(guard(targets.tolist())), robot.physical.substeps)
            poses.append(body.qpos.copy())
            rising = body.qpos[env.joint_qpos] - angles > LEAST_MOVE * 1000 / robot.rate
            reversals, directions = reversals + (rising != directions).sum(), rising
        walked = np.array(poses)[:, :2] - poses[0][:2]
        return SimulatedTrial(float(100 * np.hypot(*walked.T).max()), np.array(poses))


def _attitude(start: np.ndarray, qpos: np.ndarray) -> list[float]:
    """Return the roll, the pitch, and the yaw since the start."""
    w, x, y, z = qpos[3:7].tolist()
    yaw = math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    return [
        math.atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y)),
        math.asin(min(max(2 * (w * y - z * x), -1), 1)),
        math.remainder(yaw - 2 * math.atan2(start[6], start[3]), math.tau),
    ]


def _first_alarm(trial: SimulatedTrial, model: Model) -> tuple[int, tuple[str, ...]]:
    """The commands do not depend on the readings, so scoring afterwards finds the same alarm."""
    assert trial.steps
    data = from_arrays(trial.steps, "the robot").aligned(model.obs, model.action, model.dt).whole()
    scores = BatchScorer(model, 1, explain=False).score(data.obs, data.action, data.link)
    if ANOMALY not in scores.status:
        return len(data.link), ()
    end = int(np.argmax(scores.status == ANOMALY)) + 1
    findings = (
        BatchScorer(model, 1).score(data.obs[:end], data.action[:end], data.link[:end]).finding
    )
    return end, findings[-1, 0].channels
