"""Read each motor's strength off the effort that its motion needed.

The forecast learns the controller's habits along with the physics, so a motor that is steadily weak
shows in it only in part. This is the check of `diagnosis.mechanics`, folded into a few products.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from surprise_monitor.detector.engine import Engine, Value
from surprise_monitor.detector.intake import Arrays
from surprise_monitor.detector.methods.default import silu_of_twice

CHECKS_PER_PERIOD = 7  # more would cost the step its speed, and add little
OWN_TERMS = 4  # of a joint's own motion, each of which the network gives a factor
LEAST_VARIANCE = 3.0  # a robot that stands shows nothing, and then reads as this many sound steps


class Strengths:
    """Efforts and misses are in each effort's usual spread."""

    def __init__(self, arrays: Arrays, period: int) -> None:
        self._every = max(period // CHECKS_PER_PERIOD, 1)
        layers = (arrays[f"strength_{name}"] for name in ("first", "second", "head"))
        self._layers = [(layer[:-1], layer[-1]) for layer in layers]
        hidden = len(self._layers[1][1])
        count = self._count = len(self._layers[2][1]) // (1 + OWN_TERMS)
        ends = (0, hidden, hidden + count, hidden + count * (2 + OWN_TERMS))
        self._hidden, self._effort, self._terms = ((..., slice(*pair)) for pair in pairwise(ends))
        self._summing = np.tile(np.eye(count, dtype=np.float32), (1 + OWN_TERMS, 1))
        self._nothing = np.zeros(5 * count, np.float32)

    def products(self, ops: Engine, normalised: Value, arrived: Value, scored: Value) -> Value:
        """Return what the step adds to the period's sums, or None if it is not checked."""
        before = ops.previous("last_normalised", normalised, arrived)
        earlier = ops.previous("earlier_normalised", before, arrived)
        follows = scored & ops.previous("was_scored", scored, arrived)
        due = ops.every("check_phase", self._every, arrived)
        return ops.only_where(due & (follows > 0), self._check, normalised, before, earlier)

    def _check(self, ops: Engine, *steps: Value) -> Value:
        (first, first_bias), (second, second_bias), (head, head_bias) = self._layers
        linear = ops.joined(steps).dot(first) + first_bias
        hidden = silu_of_twice(silu_of_twice(linear[self._hidden]).dot(second) + second_bias)
        needed = ((hidden.dot(head) + head_bias) * linear[self._terms]).dot(self._summing)
        effort = linear[self._effort]
        miss = np.tanh(effort - needed)
        return ops.joined((effort * miss, effort * effort, miss, effort, effort * 0 + 1))

    def lost(self, ops: Engine, ends: Value, learns: Value, forgets: float) -> Value:
        """End a period. Return each miss's slope on its effort, over the periods so far."""
        sums, count = ops.stored("period_efforts", self._nothing), self._count
        ops.store("period_efforts", sums * 0, ends)
        both, squares, miss, effort, steps = (
            sums[..., n * count : (n + 1) * count] for n in range(5)
        )
        # Taken about the period's own means, so that neither an offset nor a stance counts.
        mean = effort / np.maximum(steps, 1)
        moments = ops.joined((both - miss * mean, squares - effort * mean))
        total = ops.stored("effort_moments", self._nothing[: 2 * count])
        total = total + learns * (moments - forgets * total)
        ops.store("effort_moments", total, ends)
        return total[..., :count] / (total[..., count:] + LEAST_VARIANCE)
