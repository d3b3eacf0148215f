"""Lay out the gauges, and learn from held-out runs how far each can be trusted."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from surprise_monitor.detector import limits
from surprise_monitor.detector.condition import MEAN_PERIODS, period_steps, shortness
from surprise_monitor.detector.gauges import LIMIT, Findings, Gauge
from surprise_monitor.detector.intake import Arrays
from surprise_monitor.diagnosis.mechanics import SHOWN_STRENGTH, mechanics_of
from surprise_monitor.diagnosis.motors import NONE
from surprise_monitor.training.evidence import ways
from surprise_monitor.training.evidence.assembly import Assembly
from surprise_monitor.training.mechanics import folding
from surprise_monitor.training.replay import outputs

# A gauge is doubted up to these times its root mean square and its peak, since ten minutes show
# only part of what the robot does. More data needs less of that, and so do the means of real days.
DOUBT_RMS, DOUBT_PEAK, DOUBT_OF_DAYS = 8.0, 5.0, 2.2
LITTLE_HOURS, LEAST_CAUTION = 1 / 6, 0.3
# The efforts' check strays as far with any amount of data, but one day's shows less of that.
CHECKED_CAUTION = {True: 0.6, False: 0.9}
UNANCHORED = 2.0  # with no motors, a steady difference looks much like another motion or floor
CROSSTALK = 2.5  # standard deviations of what other differences put into a gauge
MOST_DOUBT = 3.0  # times its limit; a gauge with more cannot tell
LEAST_FULL = 0.05
# Evidence is blunted by these times the rise in a channel's own mean spread, and in all channels'.
OWN_UNREST, SHARED_UNREST = 5.0, 20.0
UNREST_IN_PULLS = 0.6  # a pull is bounded, so it grows noisier more slowly than a spread
USUAL_UNREST = 1.5  # times the rise that training showed counts as none
LEAST_UNREST = (0.08, 0.025)  # nor does an ordinary day's, in one channel and in all


class GaugeSet(NamedTuple):
    """Gauges, their columns on the mean clues, and their crosstalk.

    The last `checked` of them read `detector.strengths` instead.
    """

    gauges: list[Gauge]
    columns: np.ndarray
    crosstalk: np.ndarray
    checked: int = 0

    def arrays(self, doubt: np.ndarray) -> dict[str, np.ndarray]:
        return {
            "gauges": self.columns,
            "setups": np.zeros((1, len(self.gauges))),
            "doubt": np.vstack([doubt, CROSSTALK * self.crosstalk]),
        }


def lay_out(built: Assembly) -> GaugeSet:
    """The misfits are in order: the whole robot's, and then each channel's against the rest."""
    count, pulls, checked = built.channels, built.pulls, built.checked
    steps = MEAN_PERIODS * period_steps(built.model.dt)
    gauges, maps, crosstalk = ways.read_gauges(built.ways, built.moves, steps)
    # The other channels tell a checked one's offset far better than the forecast does.
    found = {
        gauge: (np.pad(column, (0, built.clues - pulls)), leak)
        for gauge, column, leak in zip(gauges, maps.T, crosstalk, strict=True)
        if gauge.channel not in checked or gauge.quantity == "strength"
    }
    spreads, levels = np.split(np.eye(built.clues)[pulls:], [count])
    sizes = built.reach / np.where(rad := built.units_per_rad(checked), rad, 1)
    for channel, level, size in zip(checked, levels, sizes, strict=True):
        found[ways.offset_gauge(built.layout, channel)] = level * size, 0
    found[Gauge("all_misfit", NONE)] = spreads.mean(axis=0), 0
    for channel, spread in zip(built.model.scored, spreads, strict=True) if count > 1 else ():
        found[Gauge("misfit", channel)] = (spread - spreads.mean(axis=0)) * count / (count - 1), 0
    columns, leaks = zip(*found.values(), strict=True)
    return GaugeSet(list(found), np.transpose(columns), np.array(leaks))


def with_strengths(built: Assembly, board: GaugeSet) -> GaugeSet:
    """Add a second gauge of strength for each motor that the efforts' check tells well."""
    mechanics = mechanics_of(built.assembled(None))
    if not mechanics or not len(chosen := folding.clear_motors(mechanics, built.arrays)):
        return board
    built.arrays |= folding.folded(mechanics, built.arrays, chosen)
    gauges = [
        Gauge("strength", channel, "%") for channel in mechanics.motors.position[chosen].tolist()
    ]
    trust = np.square(mechanics.effort_spread / mechanics.effort_scale)[chosen]
    others = np.minimum(trust, np.median(trust))[:, None] * (1 - np.eye(len(chosen)))
    against_the_rest = np.eye(len(chosen)) - others / others.sum(axis=0)
    return GaugeSet(
        board.gauges + gauges,
        block_diag(board.columns, -100 / SHOWN_STRENGTH * against_the_rest),
        np.pad(board.crosstalk, (0, len(chosen))),
        len(chosen),
    )


class HeldOutReadings(NamedTuple):
    """Held-out readings as if the mean had been full: whole, and less each run's own mean."""

    whole: np.ndarray
    within_runs: np.ndarray


def read(built: Assembly, board: GaugeSet) -> HeldOutReadings:
    whole, within = [], []
    for number, fold in enumerate(built.folds):
        model = built.assembled(number, board.gauges)
        for run in fold.runs:
            pieces = [step.assessment.findings[::10] for *_, step in outputs(model, [run])]
            findings = np.concatenate(pieces)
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
    caution = np.full(len(board.gauges), np.clip((LITTLE_HOURS / hours) ** 0.6, LEAST_CAUTION, 1))
    caution[len(caution) - board.checked :] = CHECKED_CAUTION[by_day]
    doubt = caution * np.max(
        [
            DOUBT_RMS * np.sqrt(np.square(noise).mean(axis=0)),
            DOUBT_PEAK * np.abs(noise).max(axis=0) + 1e-9,
        ],
        axis=0,
    )
    quantities = np.array([gauge.quantity for gauge in board.gauges])
    doubt[np.isin(quantities, ("gyro_bias", "sensor_offset", "misfit"))] *= (
        1 if motors else UNANCHORED
    )
    # Whatever made one channel hard to forecast in training may happen to another.
    doubt[quantities == "misfit"] = doubt[quantities == "misfit"].max(initial=0)
    in_a_run, doubt = doubt, np.maximum(doubt, DOUBT_OF_DAYS * np.abs(seen.whole).max(axis=0))
    sure = doubt < MOST_DOUBT * limits.bounds(board.gauges, {})[LIMIT, 1]
    sure |= quantities == "all_misfit"
    gauges = list(itertools.compress(board.gauges, sure))
    return GaugeSet(gauges, board.columns[:, sure], board.crosstalk[sure]), np.array(
        [doubt, in_a_run]
    )[:, sure]


def usual_unrest(board: GaugeSet, seen: HeldOutReadings, count: int) -> np.ndarray:
    """Return how far each channel's mean spread, and all channels', may rise and blunt nothing."""
    misfits = seen.whole[:, [gauge.quantity.endswith("misfit") for gauge in board.gauges]]
    spreads = misfits[:, :1] + (misfits[:, 1:] * (count - 1) / count if count > 1 else 0)
    sizes = np.sqrt(np.square(np.hstack([spreads, misfits[:, :1]])).mean(axis=0))
    least = np.append(np.full(count, LEAST_UNREST[0]), LEAST_UNREST[1])
    return np.maximum(USUAL_UNREST * sizes, least)


def blunting(arrays: Arrays) -> np.ndarray:
    """Return how any further rise blunts each entry of the evidence."""
    blame = arrays["evidence_blame"]
    of_spread = np.append(arrays["evidence_floor"] == 0, np.ones(blame.shape[1], bool))
    weights = np.vstack([OWN_UNREST * blame.T, np.full(len(blame), SHARED_UNREST)])
    return weights * np.where(of_spread, 1, UNREST_IN_PULLS)
