"""Follow today's robot: the running mean of the clues, and all that is drawn from it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from surprise_monitor.detector.engine import Engine, Value
from surprise_monitor.detector.gauges import Gauge, Gauges
from surprise_monitor.detector.intake import Arrays
from surprise_monitor.detector.methods.default import TAIL_EXPONENT
from surprise_monitor.detector.strengths import Strengths
from surprise_monitor.detector.timing import second_steps

MEAN_PERIODS = 30  # of a second each: many strides and commands, yet soon after a payload is put on
SETTLING = 2 / MEAN_PERIODS  # the weight of the trained robot, that the first fits are drawn toward
FIRST_PERIODS = 1.5  # these are learned in any case: there is nothing else to go by
PASSING_PERIODS = 8  # a disturbance that is over within these is not learned
FIRST_KEENNESS = 0.25  # until the first period ends, an ordinary day looks like a fault
MOST_BLUNTING = np.float32(5)  # a robot that is forecast very badly must still be able to ring
_NOT_EMPTY = 1e-6  # keeps an empty mean's doubt finite
_HELD = ("fit", "offset", "keenness", "findings", "past_limit", "changed")


def period_steps(dt: float) -> int:
    return second_steps(dt)


def shortness(full: Value) -> Value:
    """Return how many times less sure a leaky mean is, with this share of its final weight."""
    return ((2 - full) / full) ** 0.5


class Condition:
    """It is updated as each period ends, and what it then stores acts until the next one does."""

    def __init__(
        self, arrays: Arrays, gauges: Sequence[Gauge], bounds: np.ndarray, dt: float
    ) -> None:
        self.period, self._steps = period_steps(dt), MEAN_PERIODS * period_steps(dt)
        self._follows, self._gauges = bool(arrays["follows"]), Gauges(arrays, gauges, bounds)
        self._fit, self._sensitivity = arrays["fit"], arrays["sensitivity"]
        self._clue_mean, self._gains = arrays["clue_mean"], arrays["evidence_gains"]
        self._unrest, self._usual_unrest = arrays["unrest"], arrays["usual_unrest"]
        self._ways = self._fit.shape[1]
        # The gauges read the mean clues, and after them any strengths.
        has_strengths = len(arrays["gauges"]) > len(self._fit)
        self.strengths = Strengths(arrays, self.period) if has_strengths else None
        spreads = np.eye(len(self._fit), len(self._unrest) - 1, -self._ways, np.float32)
        self._spreads = np.hstack([spreads, spreads.mean(axis=1, keepdims=True)])
        spans = 1 / (1 - arrays["evidence_decay"])
        self._spans = np.pad(spans, (0, len(self._gains) - len(spans)))
        self._no_clues = np.zeros(len(self._fit), np.float32)
        self._no_sums = np.zeros(len(spans), np.float32)
        self._no_weight = self._no_clues if arrays["repeat_habits"].any() else 0.0
        self._first = (
            np.zeros(self._ways, np.float32),
            -self._clue_mean,
            self._gains * np.float32(FIRST_KEENNESS if self._follows else 1),
            self._gauges.no_findings,
            0.0,
            False,
        )

    def held(self, ops: Engine) -> tuple[Value, ...]:
        """Return what the step needs of the condition.

        That is the size of each way of correcting the forecast, what turns clues into news, each
        entry's gain in the evidence, the gauges' findings, their worst ratio to a limit, and
        whether any is unusual.
        """
        return ops.stored_together(_HELD, self._first)

    def update(self, ops: Engine, ends: Value, loud: Value, factor: Value) -> None:
        """`loud` is whether the evidence rings, and `factor` scales the commanded gains."""
        news = ops.stored("period_news", self._no_clues)
        weight = ops.stored("period_weight", self._no_weight)
        ops.store("period_news", news * 0, ends)
        ops.store("period_weight", weight * 0, ends)
        if not self._follows:
            return
        mean, seen = ops.stored("mean", self._no_clues), ops.stored("seen", self._no_weight)
        before = self._most(ops, seen)
        # The first sums were taken against the trained robot, and today's is now known.
        sums = ops.stored("evidence", self._no_sums)
        ops.store("evidence", sums * ops.number(before > 0), ends)
        loud = loud & (before > FIRST_PERIODS * self.period)
        # A noise that comes and goes must be learned too, so only a long quiet starts afresh.
        quiet = ops.count("quiet_periods", ops.number(ends & ops.no(loud)), ends & loud)
        lasted = ops.count("loud_periods", ops.number(ends & loud), quiet > PASSING_PERIODS)
        learns = ops.number(ops.no(loud) | (lasted > PASSING_PERIODS))
        seen = seen + learns * weight * (1 - seen / self._steps)
        mean = mean + learns * news / (seen + 1)
        ops.store("mean", mean, ends)
        ops.store("seen", seen, ends)

        steps = self._most(ops, seen)
        full = ops.least(ops.most(steps / self._steps, _NOT_EMPTY), 1.0)
        fit = (mean * (full / (full + SETTLING))).dot(self._fit)
        # This undoes the correction's own effect, so that a clue means the same as the fit moves.
        offset = fit.dot(self._sensitivity) - self._clue_mean - mean
        nats = TAIL_EXPONENT * ops.inner(fit, mean[..., : self._ways])
        gauged = mean
        if self.strengths:
            gauged = ops.joined((mean, self.strengths.lost(ops, ends, learns, 1 / MEAN_PERIODS)))
        verdict = self._gauges(ops, ends, gauged, full, shortness(full), nats, factor)
        keenness = ops.where(steps > 0, self._keenness(ops, ends, mean, steps), self._first[2])
        ops.store_together(_HELD, (fit, offset, keenness, *verdict), ends)

    def _most(self, ops: Engine, weight: Value) -> Value:
        """Where some channels hold samples, each clue has a weight of its own."""
        return ops.largest(weight) if self._no_weight is self._no_clues else weight

    def _keenness(self, ops: Engine, ends: Value, mean: Value, steps: Value) -> Value:
        # Where today's robot is forecast worse than the trained one, its clues are noisier too.
        unrest = np.maximum(mean.dot(self._spreads) - self._usual_unrest, 0)
        now = ops.number(steps > 0) / np.minimum(1 + unrest.dot(self._unrest), MOST_BLUNTING)
        # That acts two periods late, so that a fault cannot blunt its own first evidence.
        before = ops.previous("last_keenness", now, ends)
        earlier = ops.previous("earlier_keenness", before, ends)
        # A young mean has noise of its own, which each sum takes on for its whole span.
        youth = np.sqrt(1 + np.square(self._spans / (steps + 1 + self._spans / 2)))
        return np.maximum(now, np.maximum(before, earlier)) * self._gains / youth
