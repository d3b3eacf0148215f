"""The status and alarm of one robot. It counts steps, reads no clock and does no I/O."""

from __future__ import annotations

import math

import numpy as np

from surprise_monitor.detector import timing

OK, ANOMALY, WARMING_UP, SKIPPED, STALE, INVALID, PAUSED = range(7)
STATUS_NAMES = ("ok", "anomaly", "warming_up", "skipped", "stale", "invalid", "paused")

RELEASE_LEVEL = 0.8
RELEASE_SECONDS = 0.5
REBUILD_SECONDS = 2.0  # the time that cleared evidence needs to show a fault again
MIN_SCORED_SHARE = 0.8


class AlarmState:
    """Hysteresis, the latch and staleness.

    Attributes:
        peak: The highest score of the anomaly in progress, or 0 if there is none.
        calm: True if a scored step below the alarm level would change nothing.
    """

    def __init__(self, dt: float, latch: bool = False) -> None:
        self.status, self.alarm, self.peak, self.calm = WARMING_UP, True, 0.0, False
        self.latch, self._latched = latch, False
        self._second = max(round(1 / dt), 5)
        self._window = (1 << self._second) - 1
        self._unscored = 0  # one bit for each of the last second's steps
        self._most_unscored = round((1 - MIN_SCORED_SHARE) * self._second)
        self._release_steps = max(round(RELEASE_SECONDS / dt), 1)
        self._rebuild_steps = round(REBUILD_SECONDS / dt)
        self._to_release = self._rebuilding = self._run_of_unscored = 0
        self._started = False

    def update(self, link: int, score: float) -> int:
        """Take a step's link and its score, which is NaN if it was not scored."""
        if link == timing.DROPPED:
            return SKIPPED if self.status in (OK, ANOMALY) else self.status
        if link == timing.PAUSED:
            self._unscored, self._rebuilding, self.status = 0, self._rebuild_steps, PAUSED
        else:
            self._count(link, scored=not math.isnan(score))
            self.status = self._unscored_status(link) if math.isnan(score) else self._judge(score)
        if self.status not in (SKIPPED, PAUSED):
            self.alarm = self.status != OK
        self.calm = self.status == OK and not (self._unscored or self._rebuilding)
        return self.status

    def interrupt(self, status: int) -> None:
        """Take a status that no step brings: silence, bad input or a pause."""
        self.status, self.calm = status, False
        self.alarm |= status != PAUSED

    def unlatch(self) -> None:
        self._latched = False

    def run(self, links: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Update for a series of steps. Return each one's status and alarm."""
        statuses, alarms = np.full(len(links), OK, np.int8), np.zeros(len(links), bool)
        step = 0
        for start in [0, *np.flatnonzero(~(scores < 1)).tolist()]:
            step = max(step, start)
            while step < len(links) and (step == start or not self.calm):
                statuses[step] = self.update(links.item(step), scores.item(step))
                alarms[step] = self.alarm
                step += 1
        return statuses, alarms

    def _count(self, link: int, scored: bool) -> None:
        missing = min(max(link - 1, 0), self._second)
        shifted = (((self._unscored + 1) << missing) - 1) << 1
        self._unscored = (shifted | (not scored)) & self._window
        self._run_of_unscored = 0 if scored else self._run_of_unscored + missing + 1
        if link == timing.RESET:
            self._to_release = self._rebuilding = 0
        elif link < 0 or self._run_of_unscored > timing.SHORT_GAP + 1:
            self._rebuilding = self._rebuild_steps

    @property
    def _too_few_scored(self) -> bool:
        return self._unscored.bit_count() > self._most_unscored

    def _unscored_status(self, link: int) -> int:
        if link == timing.INVALID:
            return INVALID
        if self._too_few_scored:
            return STALE
        return SKIPPED if self._started else WARMING_UP

    def _judge(self, score: float) -> int:
        self._started = True
        self._rebuilding = max(self._rebuilding - 1, 0)
        if score >= (RELEASE_LEVEL if self.peak else 1):
            self._latched |= self.latch and score >= 1
            self.peak, self._to_release = max(self.peak, score), self._release_steps
        elif self.peak:
            self._to_release -= 1
            if self._to_release <= 0 and not (self._latched or self._rebuilding):
                self.peak = 0.0
        if self.peak:
            return ANOMALY
        return STALE if self._too_few_scored else OK


def anomalies(statuses: np.ndarray) -> list[tuple[int, int]]:
    """Return the start and end of each anomaly. Only an `ok` step ends one."""
    decided = np.flatnonzero(statuses <= ANOMALY)
    edges = np.flatnonzero(np.diff(statuses[decided], prepend=OK, append=OK))
    steps = np.append(decided, len(statuses))[edges].tolist()
    return list(zip(steps[::2], steps[1::2], strict=True))
