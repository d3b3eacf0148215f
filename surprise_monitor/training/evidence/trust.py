"""Learn from held-out runs how far each gauge strays on a healthy robot."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector import limits
from surprise_monitor.detector.condition import shortness
from surprise_monitor.detector.gauges import LIMIT, Findings
from surprise_monitor.training.evidence.assembly import Assembly
from surprise_monitor.training.evidence.gauging import GaugeSet
from surprise_monitor.training.replay import findings_over

# A gauge is doubted up to these times its root mean square and its peak, since ten minutes show
# only part of what the robot does. The means of real days need less of that.
DOUBT_RMS, DOUBT_PEAK, DOUBT_OF_DAYS = 8.0, 5.0, 2.2
# So does more data: past these hours, caution falls with this power of them, to this share.
LITTLE_HOURS, CAUTION_POWER, LEAST_CAUTION = 1 / 6, 0.6, 0.3
# The efforts' check strays as far with any amount of data, but one day's shows less of that.
CHECK_CAUTION_MANY_DAYS, CHECK_CAUTION_ONE_DAY = 0.6, 0.9
UNANCHORED = 2.0  # with no motors, a steady difference looks much like another motion or floor
MOST_DOUBT = 3.0  # times its limit; a gauge with more cannot tell
LEAST_FULL = 0.05  # of the condition's mean; in a run's first second or so, a reading is all noise


class HeldOutReadings(NamedTuple):
    """Held-out readings as if the mean had been full: whole, and less each run's own mean."""

    whole: np.ndarray
    within_runs: np.ndarray


def read(built: Assembly, board: GaugeSet) -> HeldOutReadings:
    whole, within = [], []
    for number, fold in enumerate(built.folds):
        model = built.assembled(number, board.gauges)
        for run in fold.runs:
            findings = findings_over(model, [run])
            if len(findings := findings[findings[:, -1] > LEAST_FULL]):
                values, unsure = Findings.of(findings).readings, shortness(findings[:, -1:])
                whole.append(values / unsure)
                within.append((values - np.average(values, 0, unsure[:, 0] ** -2)) / unsure)
    none = [np.zeros((1, len(board.gauges)))]
    return HeldOutReadings(np.concatenate(whole or none), np.concatenate(within or none))


def trusted(
    board: GaugeSet, seen: HeldOutReadings, hours: float, by_day: bool, motors: bool
) -> tuple[GaugeSet, np.ndarray]:
    """Return the gauges that stray little enough on a healthy robot to tell, and their doubt.

    That has a row for the readings, and one for their changes within a run.
    """
    noise = seen.within_runs if by_day else seen.whole
    scarcity = (LITTLE_HOURS / hours) ** CAUTION_POWER
    caution = np.full(len(board.gauges), np.clip(scarcity, LEAST_CAUTION, 1))
    caution[len(caution) - board.checked :] = (
        CHECK_CAUTION_MANY_DAYS if by_day else CHECK_CAUTION_ONE_DAY
    )
    doubt = caution * np.max(
        [
            DOUBT_RMS * np.sqrt(np.square(noise).mean(axis=0)),
            DOUBT_PEAK * np.abs(noise).max(axis=0) + 1e-9,
        ],
        axis=0,
    )
    quantities = np.array([gauge.quantity for gauge in board.gauges])
    if not motors:
        doubt[np.isin(quantities, ("gyro_bias", "sensor_offset", "misfit"))] *= UNANCHORED
    # Whatever made one channel hard to forecast in training may happen to another.
    doubt[quantities == "misfit"] = doubt[quantities == "misfit"].max(initial=0)
    # A few minutes show little of how a reading wanders as a run goes from one task to the next.
    in_a_run = doubt * max(scarcity, 1)
    doubt = np.maximum(doubt, DOUBT_OF_DAYS * np.abs(seen.whole).max(axis=0))
    sure = doubt < MOST_DOUBT * limits.bounds(board.gauges, {})[LIMIT, 1]
    sure |= quantities == "all_misfit"
    gauges = list(itertools.compress(board.gauges, sure))
    kept = GaugeSet(gauges, board.columns[:, sure], board.crosstalk[sure])
    return kept, np.array([doubt, in_a_run])[:, sure]
