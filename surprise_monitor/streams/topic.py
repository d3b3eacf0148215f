"""One topic's recent messages, and the choice of the one that belongs to a step."""

from __future__ import annotations

import math
from collections import deque
from typing import Any

from surprise_monitor.detector.timing import DROPPED, JUMP, StampOrder
from surprise_monitor.streams.stamps import SLOWEST_PERIOD, Sample, Stamps

SAME_CLOCK_SECONDS = 5.0  # stamps that are further apart than any delay explains are on two clocks
_KEPT = 256  # samples: those of a 1 kHz topic, while several steps at 50 Hz wait
_STAMP_SLACK = 1e-6  # s; equal stamps can differ by this much as floats
_NEXT_STEP_SLACK = 1e-4  # s; an action this near the next observation is that one's
_SOONEST = 0.75  # periods after a sample; the next one hardly comes sooner
_HOLE, _UNSTAMPED_HOLE = 1.5, 2.5  # periods that mean a lost sample; arrivals jitter more
# In steps: an unstamped action may be delivered just ahead of its observation, or of the next.
_UNSTAMPED_FROM, _UNSTAMPED_UNTIL = -0.25, 0.9


class Topic:
    """Compares samples by stamp where they share a clock, and by receive time otherwise."""

    def __init__(self, name: str, dt: float, steady: bool = True) -> None:
        self.name, self._dt, self._steady = name, dt, steady
        self.order, self.stamps = StampOrder(), Stamps(dt, steady)
        self.samples: deque[Sample] = deque(maxlen=_KEPT)
        self._was_zero = False
        self.oddities: dict[str, None] = {}

    @property
    def period(self) -> float:
        return self.stamps.period

    def receive(self, stamp: float | None, received: float, message: Any) -> list[Sample]:
        """Return the samples that are ready to `add`."""
        # A simulator's first stamp may be 0. Two in a row mean that stamps are not being set.
        unset, self._was_zero = stamp == 0 and self._was_zero, stamp == 0
        if unset:
            self.oddities["has stamps of 0, so it is timed by its arrival"] = stamp = None
        time = received if stamp is None else stamp
        return self.stamps.push(Sample(time, stamp, received, message))

    def add(self, sample: Sample) -> None:
        # Messages that are few and far between cannot be spent on proving that the clock jumped.
        if not self._steady and sample.time < self.order.last - SLOWEST_PERIOD:
            self.order.restart()
        order = 1 if sample.stamp is None else self.order.accept(sample.stamp)
        if order == JUMP:
            self.samples.clear()
        if order != DROPPED:
            self.samples.append(sample)

    def lead_over(self, step: Sample) -> float:
        """Return how far the newest sample is past `step`, in seconds."""
        return _offset(self.samples[-1], step) if self.samples else -math.inf

    def has_reached(self, step: Sample) -> bool:
        """Say whether no sample that is still to come can belong to `step`."""
        return self.lead_over(step) > -_SOONEST * self.period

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
                jitter = _UNSTAMPED_HOLE if sample.stamp is None else _HOLE
                hole = (later if later < math.inf else _SOONEST * self.period) - offset
                return sample if -offset <= self._dt / 2 or hole <= jitter * self.period else None
            later = offset
        return None

    def take_answer(self, step: Sample, following: Sample | None) -> Sample | None:
        """Remove and return the first sample from `step` on, if it comes before the next step."""
        while self.samples:
            sample = self.samples[0]
            offset = _offset(sample, step)
            by_stamp = _same_clock(sample, step)
            if offset < (-_STAMP_SLACK if by_stamp else _UNSTAMPED_FROM * self._dt):
                self.samples.popleft()
                continue
            if by_stamp:
                ends = min(following.time - step.time, self._dt) if following else self._dt
            else:
                ends = _UNSTAMPED_UNTIL * self._dt
            return self.samples.popleft() if offset < ends - _NEXT_STEP_SLACK else None
        return None


def _same_clock(sample: Sample, step: Sample) -> bool:
    if sample.stamp is None or step.stamp is None:
        return False
    return abs(sample.stamp - step.stamp) < SAME_CLOCK_SECONDS


def _offset(sample: Sample, step: Sample) -> float:
    return sample.time - step.time if _same_clock(sample, step) else sample.received - step.received
