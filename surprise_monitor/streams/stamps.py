"""A publisher's pace, and the mending of a single wild time stamp."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

SLOWEST_PERIOD = 0.5  # a slower topic needs `hold` or `max_age`
_FASTEST_PERIOD = 1e-4  # messages that arrive together must not make the period 0
_EARLY, _LATE = 0.5, 1.5  # periods; between them a sample is nearer its own place than another's
_LEAP_PERIODS = 2.5  # more than jitter or one lost message explains
_PERIOD_MEMORY = 20  # intervals: enough to average out jitter
_FIRST_INTERVALS = 3  # these may show any rate
_MOST_SLOWING = 3  # periods that a later interval counts as; a hole must not pass for a slower rate


class Sample(NamedTuple):
    """A message. Its `time` is its stamp, if it has a usable one, or else when it was received."""

    time: float
    stamp: float | None
    received: float
    message: Any


class Stamps:
    """Keeps a sample whose time leaps until the next shows whether the others leap too.

    If they do not, it is given the time between its neighbours. After a real gap this delays one
    step, which has nothing before it to be scored against.
    """

    def __init__(self, dt: float, steady: bool) -> None:
        """Only a `steady` publisher's next sample is sure to come soon."""
        self.period, self.wild = dt, 0
        self._steady, self._slowest = steady, max(SLOWEST_PERIOD, dt)
        self._last, self._received, self._intervals = math.nan, math.nan, 0
        self._settled = False
        self._doubted: Sample | None = None

    def push(self, sample: Sample) -> list[Sample]:
        """Return the samples that can now be used."""
        interval, period = sample.time - self._last, self.period
        # The usual case, which is most of the cost of reading a bag.
        if self._settled and _EARLY * period < interval < _LATE * period and not self._doubted:
            self.period += (interval - period) / _PERIOD_MEMORY
            self._last, self._received = sample.time, sample.received
            return [sample]
        ready = self._judge(self._doubted, sample) if self._doubted else []
        near = abs(sample.time - self._last) <= _LEAP_PERIODS * self.period
        if near or not self._steady or math.isnan(self._last):
            self._advance(sample)
            ready.append(sample)
        else:
            self._doubted = sample
        return ready

    def flush(self) -> list[Sample]:
        """With no next sample, its arrival says whether a doubted one really came after a gap."""
        doubted, self._doubted = self._doubted, None
        if doubted is None:
            return []
        pause = doubted.received - self._received
        if abs(doubted.time - self._last - pause) > self._slowest and pause < self._slowest:
            self.wild += 1
            return []
        return [doubted]

    def _judge(self, doubted: Sample, following: Sample) -> list[Sample]:
        self._doubted, last = None, self._last
        if not last < following.time or last < doubted.time <= following.time:
            self._advance(doubted)
            self._last = doubted.time
            return [doubted]
        if _LATE < (following.time - last) / self.period <= _LEAP_PERIODS:
            self.wild += 1
            time = (last + following.time) / 2
            stamp = None if doubted.stamp is None else time
            received = time if doubted.received == doubted.time else doubted.received
            self._advance(mended := Sample(time, stamp, received, doubted.message))
            return [mended]
        if doubted.time < last:  # merely late; it is dropped and counted as such
            return [doubted]
        self.wild += 1
        return []

    def _advance(self, sample: Sample) -> None:
        interval, self._received = sample.time - self._last, sample.received
        if interval > 0 or (interval == 0 and sample.stamp is None):
            self._intervals += 1
            cap = self._slowest
            if self._intervals >= _FIRST_INTERVALS:
                cap = min(_MOST_SLOWING * self.period, cap)
            change = (min(interval, cap) - self.period) / min(self._intervals, _PERIOD_MEMORY)
            self.period = max(self.period + change, _FASTEST_PERIOD)
            self._settled = self._intervals >= _PERIOD_MEMORY and self.period < self._slowest / 2
        if not -_LEAP_PERIODS * self.period <= interval < 0:
            self._last = sample.time
