"""Fit the tail of nominal scores, so that any rate of false alarms can be asked for."""

from __future__ import annotations

import numpy as np

from surprise_monitor.detector.alarm import AlarmState, anomalies
from surprise_monitor.detector.threshold import Threshold

MIN_PEAKS, PEAKS_PER_HOUR, MAX_PEAKS = 12, 20, 120
TYPICAL_INDEX, PRIOR_PEAKS = 0.08, 12
CAUTION_HOURS = 0.006  # the level rises by this over the hours: 12% for three minutes


def alarm_peaks(statistic: np.ndarray, links: np.ndarray, level: float, dt: float) -> np.ndarray:
    """Return the peak of each anomaly that the alarm logic raises at `level`."""
    statuses, _ = AlarmState(dt).run(links, statistic / level)
    return np.array([np.nanmax(statistic[start:end]) for start, end in anomalies(statuses)])


def fit_tail(statistic: np.ndarray, links: np.ndarray, dt: float) -> list[tuple[float, float]]:
    """Return (false alarms per hour, level) points, from held-out nominal steps.

    The level is lowered until the alarm rings often enough to count. Above that level, the peaks
    are fitted with a power law (Hill's estimator). Few peaks cannot fix its index, so that is
    drawn toward a typical one, and a little data has not met the rarer motions, so the level rises.
    """
    scored = statistic[~np.isnan(statistic)]
    hours = len(scored) * dt / 3600
    wanted = np.clip(hours * PEAKS_PER_HOUR, MIN_PEAKS, MAX_PEAKS)
    lowest = max(float(np.quantile(scored, 0.8)), 1e-6)
    level, peaks = lowest, np.array([lowest])
    for candidate in np.geomspace(max(scored.max(), lowest), lowest, 300).tolist():
        if (scored >= candidate).sum() < wanted:
            continue
        found = alarm_peaks(statistic, links, candidate, dt)
        if len(found) >= len(peaks):
            level, peaks = candidate, found
        if len(found) >= wanted:
            break
    count = len(peaks)
    index = (np.log(peaks / level).sum() + PRIOR_PEAKS * TYPICAL_INDEX) / (count + PRIOR_PEAKS)
    rate, level = count / hours, level * (1 + CAUTION_HOURS / hours)
    return [(rate / 1000, float(level * 1000**index)), (rate, level)]


def calibrated(
    statistic: str, values: np.ndarray, surprise: np.ndarray, links: np.ndarray, dt: float
) -> Threshold:
    """Return a threshold with a fitted tail. `values` is NaN where a step was not scored."""
    scored = ~np.isnan(values)
    median_surprise = float(np.median(surprise[scored]))
    baseline = median_surprise if statistic == "surprise" else 0.0
    tail = fit_tail(values - baseline, links, dt)
    (rate, level), hours = tail[0], float(scored.sum() * dt / 3600)
    return Threshold(statistic, baseline, baseline + level, rate, hours, tail, median_surprise)
