"""Find a position that has stepped to a new value which nothing else accounts for."""

from __future__ import annotations

import numpy as np

from surprise_monitor.detector.engine import Engine, Value
from surprise_monitor.detector.intake import Arrays

NOTICEABLE = 0.7  # of a channel's level; smaller misses are not followed up


class Jumps:
    """Judges each position's miss a step later, when a glitch has shown itself by going back."""

    def __init__(self, arrays: Arrays) -> None:
        self.channels = arrays["positions"].astype(int)
        count = self.count = len(self.channels)
        self._floor, self._lasting, self._usual = arrays["jump_scales"]
        self._widening = arrays["jump_widening"]
        self._others = (1 - np.eye(count, dtype=np.float32)) / max(count - 1, 1)
        self._least = float(arrays.get("least_jump", NOTICEABLE)) ** 2
        self._least_squares = self._least * self._floor

    def __call__(
        self,
        ops: Engine,
        misses: Value,
        terms: Value,
        arrived: Value,
        scored: Value,
        repeats: Value,
    ) -> Value:
        """Take the misses, and the terms that widen them. Return squared sizes, or None."""
        miss = misses if scored is True else misses * ops.number(scored)
        if repeats is not None:  # a late sample is no jump
            miss = np.where(repeats, np.float32(0), miss)
        this = ops.previous("last_miss", miss, arrived)
        terms = ops.previous("last_terms", terms, arrived)
        before = ops.previous("earlier_miss", this, arrived)
        notable = scored & (ops.tally(this * this > self._least_squares) > 0)
        return ops.only_where(notable, self._sizes, before, this, miss, terms)

    def _sizes(self, ops: Engine, before: Value, this: Value, miss: Value, terms: Value) -> Value:
        variance = (terms * terms).dot(self._widening) + self._floor
        squares = this * this / variance
        if not ops.ever(large := ops.largest(squares) > self._least):
            return None
        # The last miss must neither be undone by this one, nor undo the one before it.
        size = np.minimum(
            np.abs(self._lasting * this + miss), np.abs(this + self._lasting * before)
        )
        size = np.minimum(size, np.abs(this)) * (np.abs(this) > np.abs(before)).astype(np.float32)
        # A lost or late message moves every joint at once, and an encoder moves only its own.
        company = (squares * self._usual).dot(self._others)
        return size * size / variance / np.maximum(company, 1) * ops.number(large)
