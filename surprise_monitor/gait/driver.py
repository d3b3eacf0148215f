"""Run a session on a live robot, without ROS: readings in, guarded commands out."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from surprise_monitor.gait.guard import Guard
from surprise_monitor.gait.protection import ROLLED_OVER, ProtectedTrial, Seen, is_rolled_over
from surprise_monitor.gait.session import Order, Session
from surprise_monitor.gait.trial import CENTIMETRES, distance, easing
from surprise_monitor.sim.servo_robot import ServoRobot

REST_SECONDS = 1.5  # between trials, for the robot and then the monitor to settle
STILL_AFTER_SECONDS = 0.5  # of the rest; the monitor's episode begins then
MOST_CROUCH_SECONDS = 10.0  # after the easing, for a guard that is slower than it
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
    hot_celsius: float = 65.0  # a little under where hobby servos shut down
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
        self._under_way: Order | None = None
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
        if refusal := "it is still moving" if self.moving else self._hazard():
            return refusal
        self._guard = Guard(self._robot, self.held)
        self._moves, self._stopping = self._run(), False
        return ""

    def stop(self, why: str) -> None:
        if self.moving and not self._stopping:
            self._stopping, self._moves, self._under_way = True, self._halt(why), None

    def step(self, reading: ServoReading | None) -> list[float] | None:
        """Take a tick's reading, or None if it is lost. Return the command, if it is moving."""
        self._reading = reading
        if reading and self._home is None:
            self._home = reading.position
        if hazard := self._hazard():
            order = self._under_way
            self.stop(hazard)
            if order and self._rolled_over():  # so that it is not tried again
                self._session.report(order, ROLLED_OVER)
        target = next(self._moves, None) if self._moves else None
        if target is None or not self._guard:
            self._moves = None
            return None
        command = self._guard(target.tolist())
        if reading and self._under_way:
            self._steps.append((reading.obs, command))
        return command

    def _hazard(self) -> str:
        if not self._reading:
            return "odometry or joint states are missing"
        if distance(self._home, self._reading.position) > CENTIMETRES * self._limits.arena_radius:
            return "the robot has left the arena"
        if self._rolled_over():
            return "the robot has rolled over"
        hot = [n for n, heat in self.temperatures.items() if not heat < self._limits.hot_celsius]
        return f"servo {hot[0]} is at {self.temperatures[hot[0]]:.0f} C" if hot else ""

    def _rolled_over(self) -> bool:
        gravity = self._robot.columns["projected_gravity"]
        return self._reading is not None and is_rolled_over(self._reading.obs[gravity])

    def _crouch(self) -> Moves:
        yield from easing(self._robot, self.held)
        for _ in range(round(MOST_CROUCH_SECONDS * self._robot.rate)):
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
        lapses, order = 0, (yield from self._next_order())
        while order:
            lags = session.usual_lags(self._robot) if order.watched else None
            trial = ProtectedTrial(self._robot, order.gait, lags)  # slow, so done before the rest
            ready = yield from self._rest(order)
            lapse = (yield from self._trial(order, trial)) if ready else self.monitor[0]
            lapses = lapses + 1 if lapse else 0
            if not ready or lapses == MOST_LAPSES:
                self._stopping = True
                why = "keeps lapsing" if ready else "is not ready"
                yield from self._halt(f"the monitor {why}: it is {lapse}")
                return
            if lapse:
                self.state = f"easing out of a trial: the monitor is {lapse}"
                yield from self._crouch()
            order = yield from self._next_order()
            if order and self._limits.go_ahead:
                self.state = "waiting for gait/start to go ahead"
                return
        session.write_result()
        self.state = f"stopped: damage in {session.damage}" if session.damage else "finished"

    def _next_order(self) -> Moves:
        for _ in self._session.prepare():
            self.state = "searching the simulator for gaits that suit the damage"
            yield self._robot.crouch
        return self._session.order()

    def _rest(self, order: Order) -> Moves:
        """Hold the crouch, and return whether the monitor became ready.

        Patience is on the steady clock, since a fast simulator does not make the monitor faster.
        """
        self.state = f"resting before trial {self._session.learned}"
        for tick in range(round(REST_SECONDS * self._robot.rate)):
            self._ready()  # so that a new model loads during the rest
            if tick == round(STILL_AFTER_SECONDS * self._robot.rate):
                self.episode += 1
            yield self._robot.crouch
        deadline = self._clock() + MONITOR_PATIENCE
        while not (
            self._ready() and (not order.watched or self.monitor[0] in (*VOUCHED, "anomaly"))
        ):
            if self._clock() > deadline:
                return False
            yield self._robot.crouch
        return True

    def _trial(self, order: Order, trial: ProtectedTrial) -> Moves:
        """If the monitor stops vouching for the robot, return its status, and log nothing."""
        self.state, self._under_way = f"trial {self._session.learned}", order
        result = None
        while not result and (seen := (yield from self._play(trial.targets, order.watched))):
            result = trial.judge(seen)
        self._under_way = None
        if not result:
            return self.monitor[0]
        self._session.report(order, result)
        if result.suspects:
            self.state = f"easing out of a disturbed trial: {result.suspects}"
            yield from self._crouch()
        return ""

    def _play(self, targets: np.ndarray, watched: bool) -> Moves:
        """Return what was seen, or None if the monitor lost sight of the robot."""
        start, self._steps, alarm = self._reading, [], None
        for target in targets:
            status, suspects = self.monitor
            if watched and status == "anomaly":
                alarm = tuple(suspects.split())
                break
            if watched and status not in (*VOUCHED, "skipped"):
                return None
            yield target
        assert start and self._reading
        obs = np.reshape([obs for obs, _ in self._steps], (-1, len(start.obs)))
        commands = np.reshape([command for _, command in self._steps], (-1, targets.shape[1]))
        return Seen(commands, obs, start.position, self._reading.position, alarm)
