"""Run a session on a live robot, without ROS: readings in, guarded commands out."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from surprise_monitor.gait.guard import Guard
from surprise_monitor.gait.session import Order, Session
from surprise_monitor.gait.trial import (
    check_lags,
    distance,
    easing,
    laggards,
    servo_check,
    trial_targets,
)
from surprise_monitor.sim.servo_robot import ServoRobot

REST_SECONDS = 1.5
MONITOR_PATIENCE = 15.0  # seconds in the crouch, for a monitor that is starting or loading
MOST_LAPSES = 3  # trials in a row that the monitor may lose sight of
Moves = Generator[np.ndarray, None, Any]
VOUCHED = ("ok", "changed")  # every new gait differs a little from those of training


class ServoReading(NamedTuple):
    obs: np.ndarray
    position: np.ndarray


@dataclass(frozen=True)
class Limits:
    arena_radius: float = 2.0  # metres, from where the robot is first seen
    hot_celsius: float = 65.0
    go_ahead: bool = False


class Driver:
    """It gives no command until `start`, and every way of stopping ends in the crouch.

    Attributes:
        state: What it is doing, for people.
        monitor: The monitor's status and suspects. The node keeps it up to date.
        episode: Rises before each trial, which clears the monitor's evidence.
    """

    def __init__(
        self,
        robot: ServoRobot,
        session: Session,
        limits: Limits,
        before_trial: Callable[[], bool],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`before_trial` says whether the monitor has the right model yet."""
        self._clock = clock
        self._robot, self._session, self._limits, self._ready = robot, session, limits, before_trial
        self.state, self.monitor, self.episode = "waiting for gait/start", ("stale", ""), 0
        self.temperatures: dict[str, float] = {}
        self._moves: Moves | None = None
        self._guard: Guard | None = None
        self._reading: ServoReading | None = None
        self._home: np.ndarray | None = None
        self._stopping, self._steps = False, list[tuple[np.ndarray, list[float]]]()

    @property
    def moving(self) -> bool:
        return self._moves is not None

    @property
    def held(self) -> Any:
        """The targets that the servos hold: the last command or, before any, their own angles."""
        if self._guard:
            return self._guard.command
        return self._reading and self._reading.obs[self._robot.columns["joint_pos"]].tolist()

    def start(self) -> str:
        """Return why it cannot start, or nothing."""
        if refusal := "it is still moving" * self.moving or self._hazard():
            return refusal
        self._guard = Guard(self._robot, self.held)
        self._moves, self._stopping = self._run(), False
        return ""

    def stop(self, why: str) -> None:
        if self.moving and not self._stopping:
            self._stopping, self._moves = True, self._halt(why)

    def step(self, reading: ServoReading | None) -> list[float] | None:
        """Take a tick's reading, or None if it is lost. Return the command, if it is moving."""
        self._reading = reading
        if reading and self._home is None:
            self._home = reading.position
        if hazard := self._hazard():
            self.stop(hazard)
        target = next(self._moves, None) if self._moves else None
        if target is None or not self._guard:
            self._moves = None
            return None
        command = self._guard(target.tolist())
        self._steps += [(reading.obs, command)] if reading else []
        return command

    def _hazard(self) -> str:
        if not self._reading:
            return "odometry or joint states are missing"
        if distance(self._home, self._reading.position) > 100 * self._limits.arena_radius:
            return "the robot has left the arena"
        if self._reading.obs[self._robot.columns["projected_gravity"]][2] > 0:
            return "the robot has rolled over"
        hot = [n for n, heat in self.temperatures.items() if not heat < self._limits.hot_celsius]
        return f"servo {hot[0]} is at {self.temperatures[hot[0]]:.0f} C" if hot else ""

    def _crouch(self) -> Moves:
        yield from easing(self._robot, self.held)
        for _ in range(round(10 * self._robot.rate)):  # the guard may be slower than the easing
            if np.allclose(self.held, self._robot.crouch):
                return
            yield self._robot.crouch

    def _halt(self, why: str) -> Moves:
        self.state = f"stopping: {why}"
        yield from self._crouch()
        self.state = f"stopped: {why}"

    def _run(self) -> Moves:
        session = self._session
        self.state = "crouching"
        yield from self._crouch()
        lapses = 0
        while order := session.order():
            targets = trial_targets(self._robot, order.gait)  # slow, so done before the rest
            ready = yield from self._rest(order)
            lapse = (yield from self._trial(order, targets)) if ready else self.monitor[0]
            lapses = lapses + 1 if lapse else 0
            if not ready or lapses == MOST_LAPSES:
                self._stopping = True
                why = "keeps lapsing" if ready else "is not ready"
                yield from self._halt(f"the monitor {why}: it is {lapse}")
                return
            if lapse:
                self.state = f"easing out of a trial: the monitor is {lapse}"
                yield from self._crouch()
            if self._limits.go_ahead and session.order():
                self.state = "waiting for gait/start to go ahead"
                return
        session.write_result()
        self.state = f"stopped: damage in {session.damage}" if session.damage else "finished"

    def _rest(self, order: Order) -> Moves:
        """Hold the crouch, and return whether the monitor became ready.

        Patience is on the steady clock, since a fast simulator does not make the monitor faster.
        """
        self.state = f"resting before trial {self._session.learned}"
        ticks = round(REST_SECONDS * self._robot.rate)
        for tick in range(ticks):
            self._ready()  # so that a new model loads during the rest
            self.episode += tick == ticks // 3
            yield self._robot.crouch
        deadline = self._clock() + MONITOR_PATIENCE
        while not (
            self._ready() and (not order.watched or self.monitor[0] in (*VOUCHED, "anomaly"))
        ):
            if self._clock() > deadline:
                return False
            yield self._robot.crouch
        return True

    def _trial(self, order: Order, targets: np.ndarray) -> Moves:
        """If the monitor stops vouching for the robot, return its status, and log nothing."""
        robot = self._robot
        self.state, self._steps = f"trial {self._session.learned}", []
        status = yield from self._watched(servo_check(robot), order)
        start, suspects = self._reading, []
        if order.watched and self._steps:
            lags = check_lags(robot, *map(np.array, zip(*self._steps, strict=True)))
            suspects = laggards(robot, lags, self._session.usual_lags(robot))
        if not (in_check := bool(status or suspects)):
            status = yield from self._watched(targets, order)
        if status not in ("", "anomaly"):
            return status
        if status or suspects:
            named = " ".join(dict.fromkeys([*suspects, *self.monitor[1].split()])) or "unknown"
            self.state = f"easing out of a disturbed trial: {named}"
            self._session.report(order, math.nan, named, in_check=in_check)
            yield from self._crouch()
            return ""
        assert start and self._reading
        obs, actions = zip(*self._steps, strict=True)
        walked = distance(start.position, self._reading.position)
        self._session.report(order, walked, steps=steps_of(robot, np.array(obs), np.array(actions)))
        return ""

    def _watched(self, targets: Iterable[np.ndarray], order: Order) -> Moves:
        for target in targets:
            if order.watched and self.monitor[0] not in (*VOUCHED, "skipped"):
                return self.monitor[0]
            yield target
        return ""


def steps_of(robot: ServoRobot, obs: np.ndarray, commands: np.ndarray) -> dict[str, Any]:
    """Return a trial's steps in the layout of an npz recording."""
    names = {"obs_names": robot.obs_names, "action_names": robot.action_names}
    return {"obs": obs, "actions": commands.astype(np.float32), "dt": 1 / robot.rate, **names}
