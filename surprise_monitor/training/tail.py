"""Fit the tail of nominal scores, so that any rate of false alarms can be asked for."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from surprise_monitor.detector.alarm import RELEASE_SECONDS, AlarmState, anomalies
from surprise_monitor.detector.threshold import Threshold, level_for

Tail = list[tuple[float, float]]
MIN_PEAKS, PEAKS_PER_HOUR, MAX_PEAKS = 12, 20, 120
RARE_PEAKS = 10
# A typical index of the power law, and how many peaks it counts as. Stumbles have a heavier one.
USUAL_PRIOR, RARE_PRIOR = (0.08, 12), (0.3, 10)
CAUTION_HOURS = 0.006  # the level rises by this over the hours: 12% for three minutes
_RATES = (0.01, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 100.0)


def alarm_peaks(statistic: np.ndarray, links: np.ndarray, level: float, dt: float) -> np.ndarray:
    """Return the peak of each anomaly that the alarm logic raises at `level`."""
    statuses, _ = AlarmState(dt).run(links, statistic / level)
    return np.array([np.nanmax(statistic[start:end]) for start, end in anomalies(statuses)])


def _hours(statistic: np.ndarray, dt: float) -> float:
    return float(np.isfinite(statistic).sum() * dt / 3600)


def _bursts(high: np.ndarray, dt: float) -> int:
    """Count the bursts that are far enough apart to be anomalies. The alarm logic is slower."""
    return int((np.diff(np.flatnonzero(high), prepend=-np.inf) >= RELEASE_SECONDS / dt).sum())


def _power_law(
    statistic: np.ndarray, links: np.ndarray, dt: float, wanted: float, prior: tuple[float, int]
) -> Tail:
    """Lower the level until the alarm rings `wanted` times, and fit those peaks (Hill, 1975).

    Few peaks cannot fix the law's index, so it is drawn toward a typical one.
    """
    scored = statistic[~np.isnan(statistic)]
    lowest = max(float(np.quantile(scored, 0.8)), 1e-6)
    level, peaks = lowest, np.array([lowest])
    candidates = np.geomspace(max(scored.max(), lowest), lowest, 300).tolist()
    for candidate in [c for c in candidates if _bursts(statistic >= c, dt) >= wanted] or candidates:
        found = alarm_peaks(statistic, links, candidate, dt)
        if len(found) >= len(peaks):
            level, peaks = candidate, found
        if len(found) >= wanted:
            break
    typical, weight = prior
    index = (np.log(peaks / level).sum() + weight * typical) / (len(peaks) + weight)
    rate = len(peaks) / _hours(statistic, dt)
    return [(rate / 1000, float(level * 1000**index)), (rate, level)]


def fit_tail(statistic: np.ndarray, links: np.ndarray, dt: float) -> Tail:
    """Return (false alarms per hour, level) points, from held-out nominal steps."""
    hours = _hours(statistic, dt)
    wanted = min(max(hours * PEAKS_PER_HOUR, MIN_PEAKS), MAX_PEAKS)
    caution = 1 + CAUTION_HOURS / hours  # a little data has not met the rarer motions
    tail = _power_law(statistic, links, dt, wanted, USUAL_PRIOR)
    return [(rate, level * caution) for rate, level in tail]


def with_rare_events(
    threshold: Threshold, statistic: np.ndarray, links: np.ndarray, dt: float
) -> Threshold:
    """Raise the tail where all the data, trained on or not, shows that it is heavier.

    Stumbles are too rare for the held-out part alone to show. Training flatters its own data, so
    this can only understate them, and is never used to lower a level.
    """
    rare = _power_law(statistic, links, dt, RARE_PEAKS, RARE_PRIOR)
    tail = [(r, max(level_for(threshold.tail, r), level_for(rare, r))) for r in _RATES]
    return replace(threshold, tail=tail)


def calibrated(
    statistic: str, values: np.ndarray, surprise: np.ndarray, links: np.ndarray, dt: float
) -> Threshold:
    """Return a threshold with a fitted tail. `values` is NaN where a step was not scored."""
    median_surprise = float(np.median(surprise[~np.isnan(values)]))
    baseline = median_surprise if statistic == "surprise" else 0.0
    tail = fit_tail(values - baseline, links, dt)
    (rate, level), hours = tail[0], _hours(values, dt)
    return Threshold(statistic, baseline, baseline + level, rate, hours, tail, median_surprise)
