"""Turn a stream of lowstate and commands into steps, in the way that suits the policy's loop.

Beside a steady policy, a step is the instant just before each action. A policy's period may also
wander, but the body's physics does not: over a fixed window, the mean readings follow from the
mean command, wherever in it the policy acted. So there a step is such a pair of means.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector.channels import RATE_TOLERANCE
from surprise_monitor.streams.unitree.clock import COUNT, RobotClock
from surprise_monitor.streams.unitree.commands import Commands, StandingUp
from surprise_monitor.streams.unitree.loop import PolicyLoop
from surprise_monitor.streams.unitree.phase import PhaseLock
from surprise_monitor.streams.unitree.robots import UnitreeRobot, check_message
from surprise_monitor.streams.unitree.samples import LEAD_SECONDS, Samples
from surprise_monitor.streams.vector import BETWEEN_EPISODES, EPISODE

USUAL_RATE = 50.0
WINDOW = "window.seconds"  # a constant action, by which a model tells that it learned from means
PATIENCE = 0.35  # of a step, for an action that is late
LONGEST_PERIOD = 1.6  # steps; a loop that computes and then sleeps a whole step takes up to 1.5
UNDECIDED_SECONDS = 10.0  # of driven motors that show no loop; a script may stand up for that long
_CHANGES_KEPT = 512  # half a second of the fastest commands


class Message(NamedTuple):
    """An `observation` or its `action`. `time` is on the robot's clock."""

    topic: str
    time: float
    values: np.ndarray


class Stepper:
    """Give it every topic's messages in the order of their arrival.

    `model_actions` names a model's action channels, and so says how its data was sampled. With no
    model the policy's first actions decide, once; until then a commanded robot is between episodes.
    At a wrong rate the steps take the policy's, so that the monitor refuses them and names it.

    Attributes:
        means: Whether steps are means or instants, or None until that is decided.
        channels: The names in each topic's messages, once they are known.
    """

    def __init__(
        self, robot: UnitreeRobot, dt: float, model_actions: Sequence[str] | None = None
    ) -> None:
        self.robot, self.dt = robot, dt
        self.means: bool | None = None
        self.channels: dict[str, tuple[str, ...]] = {"observation": (*robot.obs_names, EPISODE)}
        if model_actions is not None:
            self._decide(WINDOW in model_actions)
        self.states = self.commands = self.repeated_ticks = self.steps = 0
        self.last_state = b""
        self.clock, self.loop, self._standing_up = RobotClock(), PolicyLoop(dt), StandingUp()
        self._commands, self._samples, self._lock = (
            Commands(robot),
            Samples(robot),
            PhaseLock(dt, 0),
        )
        self._changes: deque[tuple[float, np.ndarray]] = deque(maxlen=_CHANGES_KEPT)
        self._unanswered: Message | None = None
        self._changed, self._undecided, self._may_be_xyzw = -math.inf, 0.0, False

    @property
    def wrong_rate(self) -> bool:
        longest = 1 + RATE_TOLERANCE if self.means is False else LONGEST_PERIOD
        return self.loop.outside(1 - RATE_TOLERANCE, longest)

    def feed(self, topic: str, data: bytes, arrived: float) -> Sequence[Message]:
        if topic == "lowstate":
            return self._sample(data, arrived)
        self.commands += 1
        if self.states:
            self._command(topic, data, self.clock.time_of(arrived))
        return ()

    def finish(self) -> list[Message]:
        """Return the last observation's action, if it is still owed, as far as it is known."""
        return self._mean_action(self._unanswered.time + self.dt) if self._unanswered else []

    def _decide(self, means: bool) -> None:
        self.means = means
        self.channels["action"] = (*self.robot.action_names, *([WINDOW] if means else []))

    def _command(self, topic: str, data: bytes, time: float) -> None:
        commands = self._commands
        values, of_body = commands.values, commands.of_body
        commands.hear(topic, data, time)
        if commands.values is values:
            return
        self._changes.append((time, commands.values))
        if commands.of_body is not of_body:
            self._standing_up.hear(commands.of_body)
            if not self._standing_up.under_way:
                self.loop.hear_action(time)
        if self.means is None and (wanders := self.loop.wanders()) is not None:
            self._decide(wanders and not self.wrong_rate)
        # Targets that change with every message, as in standing up, say nothing of the phase.
        if time - self._changed > self.dt / 2 and not (self.means or self.wrong_rate):
            self._lock.hear_action(time)
        self._changed = time

    def _sample(self, data: bytes, arrived: float) -> Sequence[Message]:
        if len(data) != len(self.last_state):
            check_message(self.robot.family, "lowstate", data)
        self.states += 1
        self.last_state, clock = data, self.clock
        if not clock.advance(self.robot.tick(data), arrived):
            self.repeated_ticks += 1
            return ()
        messages = []
        if clock.restarted:
            messages = self.finish()
            self._samples, self._may_be_xyzw = Samples(self.robot), self.robot.xyzw(data)
            self._lock = PhaseLock(self.dt, clock.time + self.dt)
        self._samples.add(clock.time, data)
        while clock.time >= self._lock.due + (0 if self.means else PATIENCE * self.dt):
            messages += self._step()
        return messages

    def _step(self) -> list[Message]:
        due, period = self._lock.due, self.dt if self.means else self._lock.period
        self.loop.notice_time(due)
        if self.wrong_rate and self.loop.period:
            period, self._lock = self.loop.period, PhaseLock(self.dt, due)
        self._lock.due += period
        self._samples.xyzw = self._may_be_xyzw and self.clock.kind == COUNT
        if not self.means:
            return self._instant_step(due - LEAD_SECONDS)
        messages = self._mean_action(due)
        if (obs := self._samples.mean(due - period, due)) is not None:
            self._unanswered = self._observation(due, obs)
            messages.append(self._unanswered)
        return messages

    def _instant_step(self, time: float) -> list[Message]:
        if (obs := self._samples.instant(time)) is None:
            return []
        step = self._observation(time, obs)
        if not self._commands.in_force(time):
            return [step]
        if self.means is None:
            if not self._standing_up.before_policy:
                self._undecided += self.dt
            if self._undecided > UNDECIDED_SECONDS:
                self._decide(means=False)
            return [step]
        return [
            step,
            Message("action", time, self.robot.action(self._commands.values, step.values)),
        ]

    def _observation(self, time: float, obs: np.ndarray) -> Message:
        self.steps += 1
        waits = self._commands.in_force(time) and (
            self._standing_up.under_way or self.means is None
        )
        values = np.append(obs, BETWEEN_EPISODES if waits else 0).astype(np.float32)
        return Message("observation", time, values)

    def _mean_action(self, end: float) -> list[Message]:
        """Return the mean command since the last observation. Gains are those at its end."""
        step, self._unanswered = self._unanswered, None
        if step is None or not self._commands.in_force(end):
            return []
        pieces = []
        for time, values in reversed(self._changes):
            if time < end:
                pieces.append((end - max(time, step.time), self.robot.action(values, step.values)))
                end = time
            if time <= step.time:
                break
        if not pieces:
            return []
        seconds, actions = zip(*pieces, strict=True)
        with np.errstate(invalid="ignore", over="ignore"):
            action = np.dot(seconds, actions) / math.fsum(seconds)
        gains = slice(3 * len(self.robot.joints), None)
        action[gains] = actions[0][gains]
        return [Message("action", step.time, np.append(action, self.dt).astype(np.float32))]
