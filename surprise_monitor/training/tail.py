"""Fit the tail of nominal scores, so that any rate of false alarms can be asked for."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from surprise_monitor.detector.threshold import Threshold, level_for
from surprise_monitor.detector.timing import steps_in

Tail = list[tuple[float, float]]
# The peaks that a law is fitted to: fewer leave it noisy, and more reach down out of the tail.
MIN_PEAKS, PEAKS_PER_HOUR, MAX_PEAKS = 12, 20, 120
RARE_PEAKS = 10  # stumbles are so few that more would be of other causes
LEAST_PEAK = 1e-3  # of the highest, so that a statistic that rests at 0 has a logarithm
FOLD_HIGH = 0.99  # folds are compared at this quantile, since each has too few peaks
APART_SECONDS, LEAST_APART = 1.0, 5  # closer peaks would be one anomaly
# A typical power of the power law, and how many peaks it counts as. Stumbles have a heavier one.
USUAL_PRIOR, RARE_PRIOR = (0.08, 24), (0.3, 10)
# The margins, as logarithms, that one run needs for other days, and one hour for other motions.
OTHER_DAYS, OTHER_MOTIONS = 0.15, 0.025
BETWEEN_FOLDS = 0.3  # at most; folds that differ more have already raised the law itself
_MOST_EXPONENT = 50  # keeps a rate finite
HEAVIEST = 0.4  # a steeper law comes of faults in the data, and would put the level out of reach
SHARED_RATE = 0.5  # an hour; each statistic is scaled so that it rings this often at 1
_SEARCHED_RATES, _SEARCHED_LEVELS = (1e3, 1e-4), 400  # well past both ends of these:
_RATES = (0.01, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 100.0)


class PowerLaw(NamedTuple):
    """Peaks pass `level` at `rate` an hour, and a level x times as high x ** (1 / power) less."""

    level: float
    rate: float
    power: float
    margin: float = 1.0

    def scaled(self, factor: float) -> PowerLaw:
        return self._replace(level=self.level * factor)

    def level_at(self, rate: float) -> float:
        return float(self.margin * self.level * (self.rate / rate) ** self.power)

    def rate_at(self, levels: np.ndarray) -> np.ndarray:
        return np.asarray(
            self.rate
            * np.exp(
                np.minimum(np.log(self.margin * self.level / levels) / self.power, _MOST_EXPONENT)
            )
        )


def peaks(values: np.ndarray, dt: float) -> np.ndarray:
    """Return the values that are the highest within a second either way, the highest first."""
    apart = steps_in(APART_SECONDS, dt, LEAST_APART)
    highest = values == maximum_filter1d(values, 2 * apart + 1, mode="nearest")
    highest[1:] &= values[1:] != values[:-1]
    return np.sort(values[highest])[::-1]


def second_highest(values: np.ndarray, dt: float) -> np.ndarray:
    """Return each column's second peak, since its first may be a glitch."""
    return np.array([peaks(column, dt)[:2][-1] for column in values.T])


def power_law(
    values: np.ndarray, dt: float, wanted: int | None = None, prior: tuple[float, int] = USUAL_PRIOR
) -> PowerLaw:
    """Fit the highest peaks of scored steps (Hill, 1975).

    Few peaks cannot fix the law's power, so it is drawn toward a typical one.
    """
    hours = len(values) * dt / 3600
    wanted = wanted or round(min(max(hours * PEAKS_PER_HOUR, MIN_PEAKS), MAX_PEAKS))
    found = peaks(values, dt)
    highest = found[: min(wanted, len(found) // 2) + 1].clip(LEAST_PEAK * values.max() + 1e-9)
    highest[0] = highest[:2][-1]  # one bad step must not set the level
    count, (typical, weight) = max(len(highest) - 1, 1), prior
    power = (np.log(np.divide(highest, highest[-1])).sum() + weight * typical) / (count + weight)
    return PowerLaw(float(highest[-1]), count / hours, min(float(power), HEAVIEST))


def law_for_other_days(folds: Sequence[np.ndarray], runs: int, dt: float) -> PowerLaw:
    """Fit held-out folds, and allow for what a few of them, and a few runs, cannot have shown."""
    highs = np.log([np.quantile(fold, FOLD_HIGH) + 1e-9 for fold in folds if fold.any()] or [1])
    law = power_law(np.concatenate(folds), dt)
    hours = sum(map(len, folds)) * dt / 3600
    unseen = math.hypot(
        OTHER_DAYS / runs**0.5, OTHER_MOTIONS / hours**0.5, min(highs.std(), BETWEEN_FOLDS)
    )
    return law._replace(margin=math.exp(unseen))


def shared_tail(statistics: Sequence[tuple[PowerLaw, np.ndarray]], dt: float) -> Tail:
    """Return the tail of the largest of some statistics, from each one's own law."""
    laws = [law for law, _ in statistics]
    largest = np.max([np.divide(values, law.level) for law, values in statistics], axis=0)
    # One event lifts several of them, so their rates add up to more than the alarm's.
    events = max(int(np.count_nonzero(peaks(largest, dt) > 1)), 1) / (len(largest) * dt / 3600)
    distinct = min(events / sum(law.rate for law in laws), 1)
    often, seldom = _SEARCHED_RATES
    ends = min(law.level_at(often) for law in laws), max(law.level_at(seldom) for law in laws)
    levels = np.geomspace(*ends, _SEARCHED_LEVELS)[::-1]
    rates = distinct * sum(law.rate_at(levels) for law in laws)
    found = np.interp(np.log(_RATES), np.log(rates + 1e-300), np.log(levels))
    return list(zip(_RATES, np.exp(found).tolist(), strict=True))


def with_rare_events(threshold: Threshold, values: np.ndarray, dt: float) -> Threshold:
    """Raise the tail where all the data, trained on or not, shows that it is heavier.

    Stumbles are too rare for the held-out part alone to show. Training flatters its own data, so
    this can only understate them, and is never used to lower a level.
    """
    rare = power_law(values, dt, RARE_PEAKS, RARE_PRIOR)
    tail = [(rate, max(level_for(threshold.tail, rate), rare.level_at(rate))) for rate in _RATES]
    return replace(threshold, tail=tail)


def threshold_for(statistic: str, tail: Tail, surprise: np.ndarray, dt: float) -> Threshold:
    """Return a threshold at one an hour. `surprise` is that of the steps that the tail rests on."""
    median = float(np.median(surprise))
    baseline, hours = median if statistic == "surprise" else 0.0, len(surprise) * dt / 3600
    return Threshold(statistic, baseline, baseline + level_for(tail, 1), 1.0, hours, tail, median)
