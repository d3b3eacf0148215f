"""The default method's evidence: sums of how the forecast misses today's robot.

Each step gives *clues*: the pull of its misses on each way of correcting the forecast, their
spread, and how each position differs from what the other channels say of it. The clues' running
mean is the robot's condition. What they add beyond that is evidence. See docs/equations.md.
"""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector.condition import Condition
from surprise_monitor.detector.damping import Damping
from surprise_monitor.detector.engine import Engine, Value
from surprise_monitor.detector.intake import Arrays
from surprise_monitor.detector.jumps import Jumps
from surprise_monitor.detector.methods.default import TAIL_EXPONENT, DefaultMethod


class Assessment(NamedTuple):
    """A method's view of one step. `strength` is its alarm statistic.

    Attributes:
        news: The clues less their running mean, times the `weight`.
        miss: Of the forecast, as the condition corrects it.
        findings, past_limit, changed: As `Condition` last stored them.
        jumps: The positions' squared jumps, or None if none is of note.
    """

    surprise: Value
    strength: Value
    evidence: Value
    news: Value = 0.0
    spread: Value = 0.0
    miss: Value = 0.0
    findings: Value = 0.0
    past_limit: Value = 0.0
    changed: Value = False
    jumps: Value = None
    weight: Value = 1.0


class Evidence:
    def __init__(
        self,
        arrays: Arrays,
        method: DefaultMethod,
        scored: list[int],
        condition: Condition,
        level: float,
        dt: float,
    ) -> None:
        self._method, self.condition, self._level = method, condition, level
        self._damping, self.jumps = Damping(dt), Jumps(arrays)
        self._response = np.ascontiguousarray(arrays["response"] @ method.mix[scored])
        self._pull = np.ascontiguousarray(self._response.T)
        self._ways, bounded = len(self._response), len(arrays["clue_mean"]) - len(scored)
        self._has_levels = bounded > self._ways

        # All that is linear in the observation and the memory is one product.
        of_obs = ((len(method.mix), 0), (0, 0))
        blocks = [
            np.pad(method.first, of_obs),
            np.vstack([method.mix, -method.linear]),
            np.pad(arrays["jumps"], of_obs),
            *np.hsplit(arrays["relations"], [bounded, bounded + self.jumps.count]),
        ]
        self._linear = np.hstack(blocks)
        ends = np.cumsum([0, *(block.shape[1] for block in blocks)]).tolist()
        self._parts = [(..., slice(start, end)) for start, end in pairwise(ends)]

        self._most_precision, self._most_spread = arrays["clue_caps"]
        self._ones = np.ones(len(scored), np.float32)
        self._rows, self._decay = arrays["evidence_rows"], arrays["evidence_decay"]
        self._least, self._blame = arrays["evidence_floor"], arrays["evidence_blame"]
        groups = arrays["evidence_groups"]
        self._groups = (groups[:, None] == np.unique(groups)).astype(np.float32)
        self._habits = arrays["repeat_habits"] if arrays["repeat_habits"].any() else None
        self._fresh = np.ones(len(self._rows), np.float32)
        self._positions = np.array([scored.index(channel) for channel in self.jumps.channels], int)

    def __call__(
        self,
        ops: Engine,
        normalised: Value,
        obs: Value,
        memory: Value,
        arrived: Value,
        scored: Value,
        restarts: Value,
        repeats: Value,
        factor: Value,
    ) -> Assessment:
        linear = ops.joined((obs, memory)).dot(self._linear)
        first, miss, damping, bounded, jump_misses, jump_terms = self._parts
        centre, log_precision = self._method.heads(linear[first])
        weight = self._damping(ops, linear[damping], scored)
        if self._habits is not None:
            # A held sample is no news. Where a channel never holds one, a repeat is.
            fresh = self._fresh
            if repeats is not None:
                fresh = fresh - repeats.astype(np.float32).dot(self._habits)
            weight = ops.scaled(fresh, weight)
        strengths = self.condition.strengths
        efforts = strengths.products(ops, normalised, arrived, scored) if strengths else None
        strength, evidence, news, spread, missed, findings, past_limit, changed = ops.by_period(
            self._within_period,
            self.condition.period,
            arrived,
            linear[miss] - centre,
            np.exp(log_precision),
            np.tanh(linear[bounded]),
            weight,
            efforts,
            scored,
            restarts,
            factor,
        )
        jumps = None
        if self.jumps.count:
            held = None if repeats is None else ops.chosen(repeats, self._positions)
            jumps = self.jumps(ops, linear[jump_misses], linear[jump_terms], arrived, scored, held)
        if jumps is not None:
            strength = ops.most(strength, ops.root(ops.largest(jumps)))
        misfit, sharpness = ops.inner(spread, self._ones), ops.inner(log_precision, self._ones)
        surprise = TAIL_EXPONENT * misfit + self._method.normaliser - sharpness
        return Assessment(
            surprise,
            strength,
            evidence,
            news,
            spread,
            missed,
            findings,
            past_limit,
            changed,
            jumps,
            weight,
        )

    def _within_period(
        self,
        ops: Engine,
        ends: Value,
        miss: Value,
        precision: Value,
        terms: Value,
        weight: Value,
        efforts: Value,
        scored: Value,
        restarts: Value,
        factor: Value,
    ) -> tuple[Value, ...]:
        """The part of the step that the condition feeds back into."""
        fit, offset, keenness, findings, past_limit, changed = self.condition.held(ops)
        features = terms[..., : self._ways] if self._has_levels else terms
        miss = miss - (features * fit).dot(self._response)
        pull = miss * precision
        if self._habits is not None:
            pull *= (weight[..., : len(self._ones)] > 0).astype(np.float32)
        tail = pull * pull
        tail += self._ones
        spread = np.log(tail)
        pull /= tail
        pull *= np.minimum(precision, self._most_precision)
        clues = [pull.dot(self._pull) * features, np.minimum(spread, self._most_spread)]
        news = ops.joined([*clues, terms[..., self._ways :]] if self._has_levels else clues)
        news += offset
        news = ops.scaled(news, weight)
        ops.gather("period_news", news, scored)
        ops.gather("period_weight", weight, scored)
        if efforts is not None:
            ops.gather("period_efforts", efforts, True)
        sums = ops.leaky("evidence", news.dot(self._rows), self._decay, scored, restarts)
        evidence = ops.joined((np.maximum(sums, self._least), spread))
        evidence *= keenness
        strength = ops.largest(self.group_powers(evidence)) ** 0.25
        ops.at_end(ends, self.condition.update, scored & (strength >= self._level), factor)
        return strength, evidence, news, spread, miss, findings, past_limit, changed

    def group_powers(self, evidence: Value) -> Value:
        """Return each group's sum of fourth powers: between a sum of squares and a maximum."""
        powers = evidence * evidence
        powers *= powers
        return powers.dot(self._groups)

    def blame(self, evidence: np.ndarray) -> np.ndarray:
        """Return the evidence against each scored channel."""
        return np.sqrt((evidence * evidence).dot(self._blame))
