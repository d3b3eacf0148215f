"""Divide one robot's anomalies into incidents, and say when each is diagnosed."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from surprise_monitor.detector.alarm import ANOMALY, RELEASE_LEVEL
from surprise_monitor.detector.guards import TIPPED
from surprise_monitor.detector.kinds import part_of
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.step import Outputs
from surprise_monitor.detector.timing import second_steps, steps_in
from surprise_monitor.diagnosis.finding import Finding
from surprise_monitor.diagnosis.naming.history import LEAST_STEPS
from surprise_monitor.diagnosis.naming.referee import UNKNOWN
from surprise_monitor.diagnosis.suspects import SUSPECTS, suspicion

MUCH_HIGHER = 3.0  # times the highest score of the seconds before; a lasting fault's varies less
NEW_SUSPECT = 2.0  # times the case against any earlier one, since a fault also shows in neighbours
SETTLING_SECONDS = 2  # a fault's score and suspects, or a fallen robot's, change for this long
REMEMBERED_SECONDS = 10  # of peaks, so that a fault that shows only at times is one incident
DIAGNOSIS_SECONDS = 5  # between later diagnoses, which are costly and seldom differ
FALL_ONSET_PARTS = 10  # a guard may take a tenth of a second to be sure of a fall
FIRST_DIAGNOSES = ((0.24, 3), (0.6, 5), (0.94, 8))  # seconds and least steps, as evidence grows


def _named(latest: Callable[[], Finding], early: Callable[[], Finding]) -> Finding:
    """A fault shows best just after its start, so a name from then outlasts a later doubt.

    It does not outlast a limit that rings for another part.
    """
    now = latest()
    if now.fault != UNKNOWN or (then := early()).fault == UNKNOWN:
        return now
    return now if now.measured and part_of(now.channels[0]) != part_of(then.channels[0]) else then


class Incidents:
    """Within an anomaly, a fall, a much higher score or a new suspect starts a new incident.

    Attributes:
        count: The incidents so far.
        finding: Gives the latest incident's diagnosis.
        steps: How long the present one has lasted, or 0 outside an anomaly.
    """

    def __init__(self, model: Model) -> None:
        self._model, self._second = model, second_steps(model.dt)
        self._interval = steps_in(DIAGNOSIS_SECONDS, model.dt, LEAST_STEPS)
        self._firsts = [1, *(steps_in(at, model.dt, least) for at, least in FIRST_DIAGNOSES)]
        # A diagnosis takes milliseconds, so it is made only when someone asks for it.
        self.finding: Callable[[], Finding] = Finding
        self._early: Callable[[], Finding] = Finding
        self.count = self.steps = self._since_fall = 0
        self._peaks: deque[float] = deque(maxlen=REMEMBERED_SECONDS)
        self._usual, self._guard, self._new_guard = np.inf, 0, False
        self._suspects: set[str] = set()

    def diagnosis_due(self, score: float) -> bool:
        """A latched anomaly keeps the finding that it had while it still showed."""
        again = self.steps % self._interval == 1 or self._new_guard
        return self.steps in self._firsts or (again and score >= RELEASE_LEVEL)

    def diagnose(self, diagnosis: Callable[[], Finding]) -> None:
        earlier = self._early if self.steps > 1 else Finding
        self.finding = cache(partial(_named, diagnosis, earlier))
        if self.steps <= self._firsts[-1]:
            self._early = self.finding

    def update(self, status: int, score: float, guard: int, step: Callable[[], Outputs]) -> bool:
        """Take a step whose status judges the robot. Return whether it begins an incident."""
        self._new_guard, self._guard = guard > self._guard, guard
        if status != ANOMALY:
            self.steps = self._since_fall = 0
            self._new_guard = False
            return False
        # A fall's first step may itself have begun the incident, before the guard was sure.
        falls = (
            guard == TIPPED
            and not self._since_fall
            and self.steps > self._second // FALL_ONSET_PARTS
        )
        lying = SETTLING_SECONDS * self._second
        self._since_fall = lying if guard == TIPPED else max(self._since_fall - 1, 0)
        begins = not self.steps or falls or score >= max(MUCH_HIGHER * self._usual, 1)
        if not begins and self.steps % self._second == 0:
            begins = self._has_new_suspect(step())
            # The last second is left out, so that a score which climbs still stands out.
            if len(self._peaks) >= SETTLING_SECONDS:
                self._usual = max(list(self._peaks)[:-1])
            self._peaks.append(0.0)
        if begins:
            self.count, self.steps, self._usual, self._suspects = self.count + 1, 0, np.inf, set()
            self._peaks = deque([0.0], REMEMBERED_SECONDS)
        self.steps += 1
        self._peaks[-1] = max(self._peaks[-1], score)
        return begins

    def _has_new_suspect(self, step: Outputs) -> bool:
        against, labels = suspicion(self._model, step), self._model.labels
        if self.steps <= SETTLING_SECONDS * self._second or self._since_fall:
            self._suspects |= {part_of(labels[n]) for n in np.argsort(-against)[:SUSPECTS]}
            return False
        known = np.array([part_of(label) in self._suspects for label in labels])
        usual = max(NEW_SUSPECT * against[known].max(), 1)
        return bool(step.score >= 1 and against[~known].max(initial=0) >= usual)
