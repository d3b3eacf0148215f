"""Lay out the gauges: what each one reads off the mean clues."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from surprise_monitor.detector.condition import MEAN_PERIODS, period_steps
from surprise_monitor.detector.gauges import Gauge
from surprise_monitor.diagnosis.mechanics import SHOWN_STRENGTH, mechanics_of
from surprise_monitor.diagnosis.motors import NONE
from surprise_monitor.training.evidence import ways
from surprise_monitor.training.evidence.assembly import Assembly
from surprise_monitor.training.evidence.readout import read_gauges
from surprise_monitor.training.mechanics import folding

CROSSTALK = 2.5  # standard deviations of what other differences put into a gauge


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
    gauges, maps, crosstalk = read_gauges(built.ways, built.moves, steps)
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
    if count > 1:
        against_the_rest = (spreads - spreads.mean(axis=0)) * count / (count - 1)
        for channel, column in zip(built.model.scored, against_the_rest, strict=True):
            found[Gauge("misfit", channel)] = column, 0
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
