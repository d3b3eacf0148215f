"""How each step follows the one before, and what that means for scoring it."""

from __future__ import annotations

import math
from collections import deque
from statistics import fmean, median

from surprise_monitor.detector.channels import RATE_TOLERANCE, wrong_rate
from surprise_monitor.detector.engine import Engine, Value

# A step's `link` is one number, as recordings and the ONNX graph store it. The step takes it apart
# with the functions below. It is NEXT, a larger count of steps after a gap, or one of these kinds:
NEXT = 1
DROPPED = 0  # late or repeated; it changes nothing
JUMP = -1  # the clock went back
RESET = -2  # a new episode
PAUSED = -3  # by request
INVALID = -4
UNMONITORED = -5  # in a mode that the map leaves out
LIMP = -6  # in such a mode, whose name says that the motors are off

SHORT_GAP = 5  # missing steps that the evidence survives
MAX_LINK = 1 << 20  # a float32 counts this far exactly, with room to add
LEAST_SECOND = 5  # steps that stand for a second on a slow robot, so that a share of them exists
_JUMP_AFTER = 3  # older stamps in a row, each after the last
_RATE_WINDOW, _LEAST_INTERVALS = 25, 3  # one or two long intervals may be gaps
_FIRST_JITTER = 0.35  # of a step: one interval may be off by this, and the allowance falls quickly
_AT_ONCE = 0.25  # of a step: messages this close came in one burst
_BURST_FADE = 0.99  # a source is expected to burst again for some hundred steps
_MOST_BURST_TOLERANCE = 0.25  # so that bursts cannot hide a rate that is half or double
_GAP = 1.5  # steps: nearer two than one


def has_arrived(link: Value) -> Value:
    return link != DROPPED


def is_counted(link: Value) -> Value:
    """Say whether the time since the step before is known, whether or not there was a gap."""
    return link >= NEXT


def is_break(link: Value) -> Value:
    """Say whether a step arrived, but does not go on from the one before."""
    return link < DROPPED


def is_pause(link: Value) -> Value:
    return (link == PAUSED) | (link <= UNMONITORED)


def is_watched(link: Value) -> Value:
    """Say whether a step arrived, and neither in a pause nor as invalid input."""
    return (link >= RESET) & (link != DROPPED)


def steps_passed(ops: Engine, link: Value, otherwise: float) -> Value:
    """Return the count of steps since the one before, or `otherwise` where there is none."""
    return ops.where(is_counted(link), link, otherwise)


def steps_in(seconds: float, dt: float, least: int = 1) -> int:
    return max(round(seconds / dt), least)


def second_steps(dt: float) -> int:
    return steps_in(1, dt, LEAST_SECOND)


class StampOrder:
    """Drops late and repeated stamps. Older stamps that keep advancing are a clock jump."""

    def __init__(self) -> None:
        self.last = -math.inf
        self.dropped = self.jumps = 0
        self._older, self._last_older = 0, -math.inf

    def accept(self, time: float) -> int:
        """Return NEXT for a stamp that is in order, or else DROPPED or JUMP."""
        if self.last < time < math.inf:
            self.last, self._older = time, 0
            return NEXT
        if time < self.last and time != self._last_older:
            self._older = self._older + 1 if time > self._last_older else 1
            self._last_older = time
        if self._older < _JUMP_AFTER:
            self.dropped += 1
            return DROPPED
        self.last, self._older = time, 0
        self.jumps += 1
        return JUMP

    def restart(self) -> None:
        """Accept the next stamp, whatever it is."""
        self.last = -math.inf


class StepClock(StampOrder):
    """Turns time stamps into links. It allows for jitter and bursts, and notices a wrong rate."""

    def __init__(self, dt: float) -> None:
        super().__init__()
        self.dt = dt
        self.problem = ""
        self.gaps = 0
        self._intervals: deque[float] = deque(maxlen=_RATE_WINDOW)
        self._since_odd = 0
        self._burst, self._longest_burst = 0, 0.0

    def link(self, time: float) -> int:
        steps = (time - self.last) / self.dt
        order = self.accept(time)
        if order != NEXT or steps == math.inf:
            return order
        self._intervals.append(steps)
        # A window of intervals that are each within the tolerance cannot show a wrong rate.
        self._since_odd = self._since_odd + 1 if abs(steps - 1) < RATE_TOLERANCE else 0
        if self._since_odd <= _RATE_WINDOW:
            self._check_rate()
        # A source that delivers n messages at once is quiet for n steps without losing any.
        self._burst = self._burst + 1 if steps < _AT_ONCE else 0
        self._longest_burst = max(self._burst, self._longest_burst * _BURST_FADE)
        if self.problem:
            return INVALID
        if steps < _GAP + min(round(self._longest_burst), SHORT_GAP):
            return NEXT
        self.gaps += 1
        return round(min(steps, MAX_LINK))

    @property
    def rate(self) -> float:
        return 1 / (self.dt * fmean(self._intervals)) if self._intervals else 0.0

    def _check_rate(self) -> None:
        """Bursts move only the median, and gaps only the mean. A wrong rate moves both."""
        seen = len(self._intervals)
        low, high = sorted((median(self._intervals), fmean(self._intervals)))
        for_bursts = min(self._longest_burst / seen, _MOST_BURST_TOLERANCE)
        tolerance = RATE_TOLERANCE + _FIRST_JITTER / seen**2 + for_bursts
        if high < 1 - tolerance:
            self.problem = wrong_rate(self.dt, high * self.dt)
        elif low > 1 + tolerance and seen >= _LEAST_INTERVALS:
            self.problem = wrong_rate(self.dt, low * self.dt)
        else:
            self.problem = ""
