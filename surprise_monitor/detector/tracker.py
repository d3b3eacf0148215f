"""Score one robot, one step at a time, with as few NumPy calls as possible."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from surprise_monitor.detector.alarm import ANOMALY, AlarmState
from surprise_monitor.detector.diagnosis import WINDOW, Finding, Inquiry, diagnose
from surprise_monitor.detector.kernel import MARKERS, MAX_SQUARED_DEVIATION, Forecast
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.timing import LEFT_OUT, RESTART, Continuity


class Tracker:
    """Call `observe`, then `act`. The forecast is made in `act`, so `observe` answers quickly."""

    def __init__(self, model: Model, latch: bool = False) -> None:
        self.model, self._kernel = model, model.kernel
        self.alarm = AlarmState(model.dt, latch)
        self.modes = model.gain_modes()
        self.surprise = self.score = math.nan
        self.evidence = np.zeros(math.prod(model.kernel.evidence_shape), np.float32)
        self._evidence_decay = np.repeat(model.kernel.evidence_decay, model.kernel.features)
        self._rows, channels = model.kernel.memory_shape
        self._memory = np.zeros(self._rows * channels, np.float32)
        self._memory_decay = np.repeat(model.kernel.memory_decay, channels)
        self._markers = list(MARKERS)
        self._continuity, self._inquiry = Continuity(), Inquiry(model.dt)
        # A diagnosis takes milliseconds, so it is made only when someone asks for it.
        self.finding: Callable[[], Finding] = Finding
        self._forecast: Forecast = ()
        self._recent: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=WINDOW)
        self._obs, self._obs_usable, self._link = model.kernel.obs_mean, False, 1

    def observe(self, obs: np.ndarray, link: int) -> int:
        """Score a float32 observation, and return the step's status."""
        kernel = self._kernel
        if self.modes:
            link = self.modes.link(link, obs)
        obs = obs - kernel.obs_mean
        obs *= kernel.obs_gain
        self._obs, self._link = obs, link
        self._obs_usable = _usable(obs)
        if self._continuity.arrive(link) and self._obs_usable:
            surprise, evidence = kernel.compare(obs, self._forecast)
            evidence += self.evidence * self._evidence_decay
            self.evidence = evidence
            self.surprise, self.score = float(surprise), float(self.model.score(surprise, evidence))
            self._recent.append((self._memory, obs))
        else:
            self.surprise = self.score = math.nan
        status = self.alarm.update(link, self.score)
        if status <= ANOMALY and self._inquiry.due(status):
            self.finding = cache(partial(diagnose, self.model, tuple(self._recent), self.evidence))
        return status

    def act(self, action: np.ndarray) -> None:
        """Take the float32 action that was chosen from the last observation."""
        kernel = self._kernel
        if self.modes:
            self.modes.act(action)
        action = action - kernel.action_mean
        action *= kernel.action_gain
        entry = self._continuity.enter(self._link, self._obs_usable and _usable(action))
        if entry == LEFT_OUT:
            return
        memory = np.concatenate((self._obs, action, self._markers[entry]) * self._rows)
        if entry == RESTART:
            memory /= 1 - self._memory_decay
            self.evidence = np.zeros_like(self.evidence)
            self._recent.clear()
        else:
            memory += self._memory * self._memory_decay
        self._memory, self._forecast = memory, kernel.forecast(memory)


def _usable(normalised: np.ndarray) -> bool:
    # Unlike dot, vdot does not warn when it overflows.
    return bool(np.vdot(normalised, normalised) < MAX_SQUARED_DEVIATION)
