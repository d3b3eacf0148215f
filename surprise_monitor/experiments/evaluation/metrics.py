"""Detection and false-alarm measures. They take scores from any detector, at any alarm level."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import stats

from surprise_monitor.detector.alarm import ANOMALY, anomalies, statuses_of
from surprise_monitor.diagnosis.finding import FALL
from surprise_monitor.rehearsal.survey import FOUND_WITHIN_SECONDS, NAMING_SECONDS

_MOST_IN_ALARM = 0.005  # of the time; an alarm that never ends would count only once
_LOWEST_QUANTILE = 0.99  # of healthy scores; a lower level is in alarm for longer than that
_HALVINGS = 16  # find the level to about 1 part in 10,000


class ScoreSeries(NamedTuple):
    """One robot's scores, with NaN where a step was not scored, and its links."""

    score: np.ndarray
    link: np.ndarray
    dt: float

    def statuses(self, level: float = 1.0) -> np.ndarray:
        return statuses_of(self.link, self.score / level, self.dt)


@dataclass(frozen=True)
class FaultEpisode:
    """One episode with one fault. `onset`, `fall` and `tilt_limit` are steps of its series."""

    kind: str
    severity: float
    target: str | None
    series: ScoreSeries
    onset: int
    fall: int | None = None
    tilt_limit: int | None = None
    suspects: tuple[str, ...] = ()
    named_fault: str = ""

    @property
    def first_suspect(self) -> str:
        return self.suspects[0] if self.suspects else ""

    def diagnosed(self, findings: np.ndarray) -> FaultEpisode:
        """Take each step's finding. Keep the last of the alarm's first second, before any fall."""
        if (start := self.first_alarm()) is None:
            return self
        end = min(start + round(NAMING_SECONDS / self.series.dt) + 1, len(self.series.score))
        first_second = itertools.takewhile(bool, findings[start:end])
        found = [one for one in first_second if one.fault != FALL] or [findings[start]]
        return replace(self, suspects=found[-1].channels, named_fault=found[-1].fault)

    def first_alarm(self, level: float = 1.0) -> int | None:
        """Return the start of the first new anomaly. One already ringing does not count."""
        if level not in self._first_alarms:
            starts = (start for start, _ in anomalies(self.series.statuses(level)))
            self._first_alarms[level] = next((n for n in starts if n >= self.onset), None)
        return self._first_alarms[level]

    @cached_property
    def _first_alarms(self) -> dict[float, int | None]:
        """By level. Every table and plot asks again."""
        return {}

    def delay(self, level: float = 1.0) -> float:
        """Return the seconds until the fault was found, or NaN if it was not found in time."""
        start = self.first_alarm(level)
        seconds = math.inf if start is None else (start - self.onset) * self.series.dt
        return seconds if seconds <= FOUND_WITHIN_SECONDS + 1e-9 else math.nan

    @property
    def peak(self) -> float:
        window = self.series.score[self.onset :][: round(FOUND_WITHIN_SECONDS / self.series.dt) + 1]
        return float(np.nanmax(window, initial=-np.inf))


class FalseAlarms(NamedTuple):
    total: int
    hours: float
    scored_share: float
    alarm_share: float

    @property
    def rate(self) -> float:
        return self.total / self.hours

    @property
    def interval(self) -> tuple[float, float]:
        """The exact 95% Poisson interval of the rate."""
        low = stats.gamma.ppf(0.025, self.total) if self.total else 0.0
        return float(low / self.hours), float(stats.gamma.ppf(0.975, self.total + 1) / self.hours)


def false_alarms(nominal: Sequence[ScoreSeries], level: float = 1.0) -> FalseAlarms:
    statuses = [series.statuses(level) for series in nominal]
    steps = sum(len(status) for status in statuses)
    return FalseAlarms(
        sum(len(anomalies(status)) for status in statuses),
        steps * nominal[0].dt / 3600,
        float(sum(np.isfinite(series.score).sum() for series in nominal) / steps),
        float(sum((status == ANOMALY).sum() for status in statuses) / steps),
    )


def level_at(nominal: Sequence[ScoreSeries], rate: float) -> float:
    """Return the lowest level that keeps to a measured rate, to compare detectors fairly."""
    scores = np.concatenate([series.score for series in nominal])
    low = max(float(np.nanquantile(scores, _LOWEST_QUANTILE)), 1e-9)
    high = float(np.nanmax(scores)) * 1.001  # just clear of every score
    for _ in range(_HALVINGS):
        middle = math.sqrt(low * high)
        measured = false_alarms(nominal, middle)
        too_many = measured.rate > rate or measured.alarm_share > _MOST_IN_ALARM
        low, high = (middle, high) if too_many else (low, middle)
    return high


def share_interval(found: int, trials: int) -> tuple[float, float]:
    """Return Wilson's 95% interval."""
    interval = stats.binomtest(found, trials).proportion_ci(method="wilson")
    return float(interval.low), float(interval.high)


def auroc(trials: Sequence[FaultEpisode], nominal: Sequence[ScoreSeries]) -> float:
    """Return the chance that a fault's peak in its first 2 s tops that of 2 nominal seconds."""
    size = round(FOUND_WITHIN_SECONDS / nominal[0].dt) + 1
    windows = np.concatenate([s.score[: len(s.score) // size * size] for s in nominal])
    usual = np.nanmax(windows.reshape(-1, size), axis=1, initial=-np.inf)
    test = stats.mannwhitneyu([trial.peak for trial in trials], usual, method="asymptotic")
    return float(test.statistic / (len(trials) * len(usual)))
