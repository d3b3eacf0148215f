"""The engine that runs the step over a stretch of steps of many robots at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import cast

import numpy as np

from surprise_monitor.detector.engine import RowEngine, State, T, Value

ROWS_AT_ONCE = 1024  # keeps the intermediate arrays in the processor's cache
_SPAN = 64  # steps summed at once; a decay of 1/2 must not overflow across them
_WIDE = 1024  # values per step, past which NumPy's cost per call no longer matters


def _single(value: Value) -> np.ndarray:
    array = np.asarray(value)
    return array if array.dtype == bool else array.astype(np.float32, copy=False)


class Stretch(RowEngine):
    """Values are [steps x robots, 1 or channels], step by step. State is [robots, ...]."""

    def __init__(self, state: State, steps: int, robots: int) -> None:
        self.state, self.steps, self.robots = state, steps, robots

    no, least, most, root = np.logical_not, np.minimum, np.maximum, np.sqrt

    def number(self, flag: Value) -> Value:
        return np.asarray(flag, np.float32)

    def where(self, flag: Value, yes: Value, otherwise: Value) -> Value:
        return _single(np.where(flag, yes, otherwise))

    def vector(self, numbers: Sequence[Value]) -> Value:
        return np.concatenate([self.rows(number) for number in numbers], 1, dtype=np.float32)

    def joined(self, vectors: Sequence[Value]) -> Value:
        return np.concatenate([v if v.ndim == 2 else self.rows(v) for v in vectors], axis=1)

    def chosen(self, vector: Value, channels: np.ndarray) -> Value:
        return vector.take(channels, 1)

    def picks(self, vector: Value, channels: np.ndarray) -> list[Value]:
        return [vector[:, channel, None] for channel in channels.tolist()]

    def inner(self, vector: Value, other: Value) -> Value:
        return (vector.dot(other) if other.ndim == 1 else (vector * other).sum(axis=1))[:, None]

    def largest(self, vector: Value) -> Value:
        # NumPy reduces a short last axis slowly, so it is put first.
        return np.maximum.reduce(vector.T.copy())[:, None]

    def tally(self, flags: Value) -> Value:
        return flags.astype(np.float32).dot(np.ones((flags.shape[1], 1), np.float32))

    def ever(self, flag: Value) -> bool:
        return flag if type(flag) is bool else bool(np.count_nonzero(flag))

    def always(self, flag: Value) -> bool:
        return flag if type(flag) is bool else np.count_nonzero(flag) == np.size(flag)

    def rows(self, value: Value) -> np.ndarray:
        """Spread a constant over every row."""
        if type(value) is np.ndarray and value.ndim == 2 and value.itemsize <= 4:
            return value
        array = _single(value)
        if array.ndim == 2:
            return array
        return np.full((self.steps * self.robots, array.size), array)

    def _timed(self, value: Value) -> np.ndarray:
        rows = self.rows(value)
        return rows.reshape(self.steps, self.robots, rows.shape[1])

    def _flat(self, timed: np.ndarray) -> np.ndarray:
        return timed.reshape(self.steps * self.robots, timed.shape[2])

    def _start(self, name: str, like: np.ndarray) -> np.ndarray:
        return self.state[name] if name in self.state else np.zeros_like(like[0])

    def _at_last(self, series: np.ndarray, when: np.ndarray) -> np.ndarray:
        """Take [1 + T, N, ...]. Return, for each of T steps, the last entry that `when` marks."""
        last = np.maximum.accumulate(when * np.arange(1, len(series))[:, None, None])
        if last.shape[2] == 1:
            return series[last[..., 0], np.arange(self.robots)]
        return np.take_along_axis(series, last, 0)

    def _held(self, name: str, value: Value, when: Value) -> np.ndarray:
        values = self._timed(value)
        series = np.concatenate([self._start(name, values)[None], values])
        if not self.always(when):
            series[1:] = self._at_last(series, self._timed(when))
        self.state[name] = series[-1]
        return series

    def previous(self, name: str, value: Value, when: Value = True) -> Value:
        if self.steps == 1 and when is True and name in self.state:
            before, self.state[name] = self.state[name], self.rows(value)
            return before
        return self._flat(self._held(name, value, when)[:-1])

    def latest(self, name: str, value: Value, when: Value) -> Value:
        return self._flat(self._held(name, value, when)[1:])

    def count(self, name: str, add: Value, clear: Value = False) -> Value:
        adds = self._timed(add)
        totals = np.concatenate([self._start(name, adds)[None], adds]).cumsum(0, dtype=float)
        if self.ever(clear):
            dropped = np.concatenate([0 * totals[:1], totals[:-1]])
            totals[1:] -= self._at_last(dropped, self._timed(clear))
        self.state[name] = _single(totals[-1])
        return self._flat(_single(totals[1:]))

    def leaky(
        self, name: str, add: Value, decay: Value, when: Value = True, clear: Value = False
    ) -> Value:
        adds = self._timed(add)
        total, sums = self._start(name, adds), np.empty_like(adds)
        decay = np.asarray(decay, np.float32).reshape(-1)
        marks: list[int] = []
        if not self.always(when) or self.ever(clear):
            when, clear = self._timed(when), self._timed(clear)
            marks = np.flatnonzero((~when | clear).any(axis=(1, 2))).tolist()
        span = _SPAN if total.size < _WIDE else 1
        edges = {*range(0, self.steps, span), self.steps, *marks, *(mark + 1 for mark in marks)}
        special = set(marks)
        for start, end in pairwise(sorted(edges)):
            if start in special:
                total = total * ~clear[start]
                sums[start] = np.where(when[start], total * decay + adds[start], total)
            elif end - start == 1:
                np.multiply(total, decay, out=sums[start])
                sums[start] += adds[start]
            else:
                _sum_span(total, adds[start:end], decay, sums[start:end])
            total = sums[end - 1]
        self.state[name] = total
        return self._flat(sums)

    def gather(self, name: str, add: Value, when: Value) -> None:
        adds = self._timed(add if when is True else add * when)
        self.state[name] = self.state.get(name, 0) + (adds[0] if len(adds) == 1 else adds.sum(0))

    def streak(self, name: str, add: Value, decay: Value, goes_on: Value) -> Value:
        sums = self._timed(self.leaky(name, add * goes_on, decay))
        broken, steps = self._timed(goes_on) == 0, np.arange(1, self.steps + 1)[:, None, None]
        since = _single(steps - np.maximum.accumulate(broken * steps))
        sums = sums - self._at_last(np.concatenate([0 * sums[:1], sums]), broken) * decay**since
        self.state[name] = sums[-1]
        return self._flat(sums)

    def stored(self, name: str, initial: Value) -> Value:
        if name not in self.state:
            return self.rows(initial)
        value = self.state[name]
        return value if self.steps == 1 else self._flat(value[None].repeat(self.steps, axis=0))

    def store(self, name: str, value: Value, when: Value = True) -> None:
        """A value that is set for only some robots must start at zero, or have been set."""
        last = self.rows(value)[-self.robots :]
        if when is not True:
            last = np.where(self.rows(when)[-self.robots :], last, self._start(name, last[None]))
        self.state[name] = last

    def _marks(self, name: str, period: int, counts: Value) -> np.ndarray:
        counted = self._timed(counts).any(axis=(1, 2))
        phases = (self.state.get(name, 0) + np.cumsum(counted)) % period
        self.state[name] = phases.item(-1)
        return np.asarray(counted & (phases == 0))

    def every(self, name: str, period: int, counts: Value) -> Value:
        return self._marks(name, period, counts).repeat(self.robots)[:, None]

    def only_where(self, flag: Value, work: Callable[..., Value], *values: Value) -> Value:
        if not len(rows := np.flatnonzero(flag)):
            return None
        found = work(Stretch({}, 1, len(rows)), *(value[rows] for value in values))
        if found is None:
            return None
        whole = np.zeros((len(flag), found.shape[1]), np.float32)
        whole[rows] = found
        return whole

    def by_period(self, work: Callable[..., T], period: int, counts: Value, *values: Value) -> T:
        """The robots share their periods, so no stored value changes inside a piece."""
        robots, pieces = self.robots, []
        ends = (1 + np.flatnonzero(self._marks("phase", period, counts))).tolist()
        for start, end in pairwise(sorted({0, *ends, self.steps})):
            parts = (v[start * robots : end * robots] if np.ndim(v) == 2 else v for v in values)
            pieces.append(work(Stretch(self.state, end - start, robots), end in ends, *parts))
        if len(pieces) == 1:
            return pieces[0]
        return cast(T, tuple(map(np.concatenate, zip(*pieces, strict=True))))

    def at_end(self, ends: Value, work: Callable[..., None], *values: Value) -> None:
        if ends:
            last = (self.rows(value)[-self.robots :] for value in values)
            work(Stretch(self.state, 1, self.robots), ends, *last)


@lru_cache(32)
def _powers(decays: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each decay's powers and their inverses, and which sums have no memory."""
    decay = np.frombuffer(decays, np.float32).astype(float)
    powers = np.where(decay, decay, 1) ** np.arange(1, _SPAN + 1)[:, None, None]
    return _single(powers), _single(1 / powers), np.flatnonzero(decay == 0)


def _sum_span(start: np.ndarray, adds: np.ndarray, decay: np.ndarray, out: np.ndarray) -> None:
    """A leaky sum is a plain one of terms that have been grown by the decay's inverse."""
    powers, inverses, forgetful = _powers(decay.tobytes())
    np.multiply(adds, inverses[: len(adds)], out=out)
    out[0] += start
    np.cumsum(out, axis=0, out=out)
    out *= powers[: len(adds)]
    if len(forgetful):
        out[..., forgetful] = adds[..., forgetful]
