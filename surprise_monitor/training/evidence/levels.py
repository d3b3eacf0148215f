"""Scale each of the alarm's statistics to its share of the false alarms, and fit their tail."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from surprise_monitor.detector.threshold import Threshold
from surprise_monitor.diagnosis.motors import NONE
from surprise_monitor.training import tail
from surprise_monitor.training.evidence import weighting
from surprise_monitor.training.evidence.assembly import Assembly
from surprise_monitor.training.evidence.weighting import (
    LONG,
    MIDDLE,
    SHORT,
    SLOW,
    Replayed,
    SumGroup,
)

# The least variances that a whitening trusts: for each channel's bias, and for the ways, whose
# effects are only estimated.
EXACT, ROUGH = 1e-3, 0.03
# Shares of the false alarms, where a group has 1 by default. A heavy tail gains most from a large
# share, and a group that mostly repeats another needs less.
SHORT_SPREAD_SHARE, SHORT_BIAS_SHARE, SLOW_SHARE = 3.0, 0.5, 0.3
UNANCHORED_SHARE = 0.05  # with no motor to go by, a new motion looks like an offset
LEAST_OFFSET, LEAST_JUMP_RAD = 0.008, 0.01  # rad, or rad/s: too small to ring on any robot
LEAST_JOLT = 1.05  # the gains put the worst misses under 1, and the level must stay above that
JOLT_MARGINS = 3  # times over, since a few runs say least about the worst single steps
LEAST_JUMP = 5.0  # standard deviations, which noise alone hardly ever reaches
JUMP_RANK, JUMP_SHARE = 5, 3e-4  # a position's rare jumps, of which a few glitches set none
RARE_MARGIN, PEAK_MARGIN = 2.5, 1.5  # over those, and over its second largest, for unseen motions
ENOUGH_MOVES, MOST_SCARCITY = 3000, 4  # with fewer it has not shown its largest, by up to this


def _groups(built: Assembly) -> list[SumGroup]:
    count, pulls, scored = built.channels, built.pulls, built.model.scored
    bias, spread, each = slice(count), slice(pulls, pulls + count), np.arange(count)
    effects, gauges = (built.ways.causes @ built.moves).T, built.ways.gauges
    # Any large fault leaks into every sensor's offset, so those sums are blamed on none.
    parts = [gauge.quantity in ("strength", "offset") for gauge in gauges]
    owners = np.where(parts, np.searchsorted(scored, [gauge.channel for gauge in gauges]), NONE)
    motors = np.array([gauge.quantity == "strength" for gauge in gauges])
    groups = [
        SumGroup(SHORT, bias, each, mixing=EXACT, share=SHORT_BIAS_SHARE),
        SumGroup(LONG, bias, each, mixing=EXACT),
        SumGroup(SHORT, spread, each, only_rises=True, share=SHORT_SPREAD_SHARE),
        SumGroup(LONG, spread, each, only_rises=True),
        SumGroup(
            LONG,
            slice(pulls),
            owners,
            ROUGH,
            effects,
            share=1 if motors.any() else UNANCHORED_SHARE,
        ),
    ]
    if motors.any():
        groups.append(
            SumGroup(
                SLOW, slice(pulls), owners[motors], ROUGH, effects[:, motors], share=SLOW_SHARE
            )
        )
    first, least = pulls + count, LEAST_OFFSET * built.units_per_rad(built.checked) / built.reach
    for span, channels in ((MIDDLE, built.joints.levelled), (LONG, built.gyros)):
        if channels:
            clues, places = slice(first, first + len(channels)), np.searchsorted(scored, channels)
            groups.append(SumGroup(span, clues, places, least=least[: len(channels)]))
            first, least = clues.stop, least[len(channels) :]
    return groups


class Levels:
    """Writes the evidence's weights into an assembly, from each fold's series."""

    def __init__(self, built: Assembly, series: Sequence[Replayed]) -> None:
        self._built, self._series, self._dt = built, series, built.model.dt
        self._statistics: list[tuple[tail.PowerLaw, np.ndarray]] = []
        groups = _groups(built)
        weights = [self._weigh(group) for group in groups]
        built.arrays |= weighting.evidence_arrays(
            groups, weights, built.clues, built.channels, self._dt
        )
        built.arrays["evidence_gains"][-built.channels :] = self._jolt_gains()
        if built.joints.positions:
            self._level_jumps()
        del built.arrays["least_jump"]

    def threshold(self) -> Threshold:
        surprise = np.concatenate([one.surprise[one.scored] for one in self._series])
        found = tail.shared_tail(self._statistics, self._dt)
        return tail.threshold_for("evidence", found, surprise, self._dt)

    def _scale(self, parts: list[np.ndarray], share: float = 1.0, least: float = 0.0) -> float:
        """Take a statistic in each fold, and return what it must be divided by."""
        runs = sum(len(fold.runs) for fold in self._built.folds)
        law = tail.law_for_other_days(parts, runs, self._dt)
        scale = max(law.level_at(share * tail.SHARED_RATE), least * law.margin**JOLT_MARGINS)
        self._statistics.append((law.scaled(1 / scale), np.concatenate(parts) / scale))
        return scale

    def _weigh(self, group: SumGroup) -> np.ndarray:
        """Each fold is judged by the others' weights, since weights flatter their own data."""
        sums = [weighting.sums_of(one, group, self._dt) for one in self._series]
        moments = np.array([weighting.moments_of(one) for one in sums])
        entries = [
            one @ weighting.weights_of(group, np.delete(moments, number, 0).mean(axis=0))
            for number, one in enumerate(sums)
        ]
        scale = self._scale([weighting.norms_of(group, one) for one in entries], group.share)
        weights = weighting.weights_of(group, moments.mean(axis=0)) / scale
        if np.any(group.least):
            at_least = np.diag(weights) * group.least * weighting.span_steps(group, self._dt)
            weights = weights / np.maximum(at_least, 1)
        return weights

    def _jolt_gains(self) -> np.ndarray:
        spreads = [one.spread[one.scored] for one in self._series]
        gains = weighting.jolt_gains(np.concatenate(spreads), self._dt)
        norms = [np.square(np.square(part * gains)).sum(axis=1) ** 0.25 for part in spreads]
        return gains / self._scale(norms, least=LEAST_JOLT)

    def _level_jumps(self) -> None:
        """Set each position's own level, since one sensor's dropouts say nothing of the next."""
        sizes = np.concatenate([one.jumps[one.scored] for one in self._series])
        final, positions = self._built.relations[-1], self._built.joints.positions
        floor, lasting, _ = final["jump_scales"]
        rare = np.quantile(sizes, 1 - min(max(JUMP_RANK / len(sizes), JUMP_SHARE), 0.5), axis=0)
        scarce = np.sqrt(np.maximum(ENOUGH_MOVES / (np.count_nonzero(sizes, axis=0) + 1), 1))
        levels = np.max(
            [
                np.maximum(RARE_MARGIN * rare, LEAST_JUMP),
                PEAK_MARGIN * tail.second_highest(sizes, self._dt) * scarce.clip(max=MOST_SCARCITY),
                LEAST_JUMP_RAD * self._built.units_per_rad(positions) / np.sqrt(floor),
            ],
            axis=0,
        )
        final["jump_scales"] = np.array([floor * levels**2, lasting, levels**2])
        final["jump_widening"] = np.maximum(
            final["jump_widening"] * levels**2, final.pop("least_widening")
        )
        law = tail.PowerLaw(1.0, tail.SHARED_RATE, tail.USUAL_PRIOR[0])
        self._statistics.append((law, (sizes / levels).max(axis=1)))
