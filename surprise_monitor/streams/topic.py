"""One topic's recent messages, and the choice of the one that belongs to a step."""

from __future__ import annotations

import math
from collections import deque
from typing import Any, NamedTuple

from surprise_monitor.detector.timing import DROPPED, JUMP, StampOrder

SAME_CLOCK_SECONDS = 5.0
SLOWEST_PERIOD = 0.5  # a slower topic needs `hold` or `max_age`
_KEPT = 256
_STAMP_SLACK = 1e-6


class Sample(NamedTuple):
    """A message. Its `time` is its stamp, if it has a usable one, or else when it was received."""

    time: float
    stamp: float | None
    received: float
    message: Any


class Topic:
    """Compares samples by stamp where they share a clock, and by receive time otherwise."""

    def __init__(self, name: str, dt: float) -> None:
        self.name, self._dt = name, dt
        self.order = StampOrder()
        self.period = dt
        self.samples: deque[Sample] = deque(maxlen=_KEPT)
        self._intervals, self._was_zero = 0, False
        self.oddities: dict[str, None] = {}

    def stamped(self, stamp: float | None, received: float, message: Any) -> Sample:
        """A simulator's first stamp may be 0. Two in a row mean that stamps are not being set."""
        unset, self._was_zero = stamp == 0 and self._was_zero, stamp == 0
        if unset:
            self.oddities["has stamps of 0, so it is timed by its arrival"] = stamp = None
        return Sample(received if stamp is None else stamp, stamp, received, message)

    def add(self, sample: Sample) -> None:
        order = 1 if sample.stamp is None else self.order.accept(sample.stamp)
        if order == DROPPED:
            return
        if order == JUMP:
            self.samples.clear()
        elif self.samples:
            self._intervals += 1
            # A hole must not pass for a slower rate, so after the first few the estimate is capped.
            cap = SLOWEST_PERIOD if self._intervals < 3 else min(3 * self.period, SLOWEST_PERIOD)
            interval = min(abs(sample.time - self.samples[-1].time), cap)
            self.period += (interval - self.period) / min(self._intervals, 20)
            self.period = max(self.period, 1e-4)
        self.samples.append(sample)

    def lead_over(self, step: Sample) -> float:
        """Return how far the newest sample is past `step`, in seconds."""
        return _offset(self.samples[-1], step) if self.samples else -math.inf

    def has_reached(self, step: Sample) -> bool:
        """Say whether no sample that is still to come can belong to `step`."""
        return self.lead_over(step) > -0.75 * self.period

    def at_or_before(self, step: Sample, max_age: float | None) -> Sample | None:
        """Return the newest sample up to `step`, unless one that should be newer was lost."""
        later = math.inf
        for sample in reversed(self.samples):
            offset = _offset(sample, step)
            if offset <= _STAMP_SLACK:
                if sample.stamp and step.stamp and not _same_clock(sample, step):
                    self.oddities["is on another clock, so it is matched by its arrival"] = None
                if max_age is not None:
                    return sample if -offset <= max_age else None
                jitter = 1.5 if sample.stamp is not None else 2.5
                hole = (later if later < math.inf else 0.75 * self.period) - offset
                return sample if -offset <= self._dt / 2 or hole <= jitter * self.period else None
            later = offset
        return None

    def take_answer(self, step: Sample, following: Sample | None) -> Sample | None:
        """Remove and return the first sample from `step` on, if it comes before the next step."""
        while self.samples:
            sample = self.samples[0]
            offset = _offset(sample, step)
            by_stamp = _same_clock(sample, step)
            # An unstamped action may be delivered just ahead of its observation.
            if offset < (-_STAMP_SLACK if by_stamp else -self._dt / 4):
                self.samples.popleft()
                continue
            if by_stamp:
                ends = min(following.time - step.time, self._dt) if following else self._dt
            else:
                ends = 0.9 * self._dt
            return self.samples.popleft() if offset < ends - 1e-4 else None
        return None


def _same_clock(sample: Sample, step: Sample) -> bool:
    if sample.stamp is None or step.stamp is None:
        return False
    return abs(sample.stamp - step.stamp) < SAME_CLOCK_SECONDS


def _offset(sample: Sample, step: Sample) -> float:
    return sample.time - step.time if _same_clock(sample, step) else sample.received - step.received
