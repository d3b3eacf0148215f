"""Follow one robot, a step at a time."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np

from surprise_monitor.detector import alarm
from surprise_monitor.detector.engine import Engine
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.step import Outputs
from surprise_monitor.detector.timing import DROPPED
from surprise_monitor.diagnosis.finding import Diagnoser, Finding
from surprise_monitor.diagnosis.naming.history import History, Moment, window
from surprise_monitor.diagnosis.readings import what_changed
from surprise_monitor.monitoring.incidents import Incidents


class Tracker:
    """Call `observe`, then `act`. `status`, `alarm` and `ringing` are those of the last step."""

    last: Outputs

    def __init__(
        self, model: Model, latch: bool = False, diagnoser: Diagnoser | None = None
    ) -> None:
        self.model, self._step, self._latch = model, model.detector.step, latch
        self._ops, self.incidents = Engine(), Incidents(model)
        self.status, self.alarm, self.ringing = alarm.WARMING_UP, True, False
        self._diagnoser = diagnoser or Diagnoser(model)
        self._recent = deque[Outputs](maxlen=window(model.dt))
        self._action, self._link = np.full(model.action.width, np.nan, np.float32), 1

    def observe(self, obs: np.ndarray, link: int) -> Outputs:
        """Score a float32 observation. Neither it nor an action may be changed afterwards."""
        step = self.last = self._step(self._ops, obs, self._action, link, self._latch)
        self._link, status = link, step.status
        if link != DROPPED:
            self._recent.append(step)
        if link != DROPPED or status == alarm.STALE:
            self.status = status
        self.alarm, self.ringing = step.alarm, bool(step.ringing)
        if (self.ringing or self.incidents.steps) and alarm.is_decided(status):
            self.incidents.update(status, step.score, step.guard, lambda: step)
            if self.incidents.diagnosis_due(step.score):
                steps, age = tuple(self._recent), self.incidents.steps
                self.incidents.diagnose(partial(self._diagnosis, steps, age))
        return step

    @property
    def finding(self) -> Callable[[], Finding]:
        return self.incidents.finding

    def _diagnosis(self, steps: tuple[Outputs, ...], age: int) -> Finding:
        columns = zip(*map(History.of, steps), strict=True)
        return self._diagnoser(Moment(steps[-1], History(*map(np.array, columns)), age))

    def act(self, action: np.ndarray) -> None:
        """Take the float32 action that was chosen from the last observation."""
        if self._link != DROPPED:
            self._action = action

    def what_changed(self) -> str:
        return what_changed(self.model, self.last)

    def interrupt(self, status: int) -> None:
        """Take a status that no step brings: silence, bad input or a pause."""
        self.status = status
        self.alarm |= status != alarm.PAUSED
        self._ops.state |= {"calm": False, "last_status": status, "all_clear": not self.alarm}

    def unlatch(self) -> None:
        self._ops.forget("latched")

    def inherit(self, other: Tracker) -> None:
        """Take over from another model's tracker, whose latched anomaly must not be lost."""
        if other._ops.state.get("latched"):
            self._ops.state |= {"latched": True, "ringing": True}
            self.ringing, self.incidents.finding = True, other.finding
            self.incidents.steps = 0
        self.incidents.count = other.incidents.count
