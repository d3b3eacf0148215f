"""From a file's time stamps to its steps' links, a block at a time."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

import numpy as np

from surprise_monitor.detector import timing
from surprise_monitor.detector.channels import RATE_TOLERANCE, wrong_rate

SHORTEST_STEP, LONGEST_STEP = 1e-4, 10.0  # seconds; outside these, a time is in another unit
# The years 2000 to 2100. A simulator's or a boot clock never gets there.
UNIX_TIMES = 9.4e8, 4.2e9
_ROOM_STEPS = 1.5  # neighbours this far apart have a step between them
_FAR_STEPS = 10  # a stamp this far from both neighbours is wild, and not merely late
_WINDOW = 25  # steps over which the clock judges a rate
_SETTLING = 4 * _WINDOW  # steps for which it is asked after an odd one
_PLAIN_STEPS = 0.5, 1.4  # an interval within these is one step, to any clock


def as_date(time: float) -> float | None:
    """Return the stamp if it is a Unix time."""
    return time if UNIX_TIMES[0] < time < UNIX_TIMES[1] else None


class Mender:
    """Puts a wild or missing stamp where its neighbours say that it belongs.

    Attributes:
        count: The stamps mended so far.
        first: The row of the first, from 0.
        doubts_start: The file's first row had a wild stamp, so it may really be from another time.
    """

    def __init__(self, period: float) -> None:
        self._period, self.count, self.first = period, 0, 0
        self._rows, self.doubts_start = 0, False

    def mended(self, blocks: Iterable[list[np.ndarray]]) -> Iterator[list[np.ndarray]]:
        """Take blocks whose first array is the times. Each waits for the next one's first."""
        before, waiting = np.zeros(0), None
        for block in blocks:
            if waiting:
                waiting[0] = self.mend(waiting[0], before, block[0][:2])
                before = np.append(before, waiting[0][-2:])[-2:]
                yield waiting
            waiting = block
        if waiting:
            yield [self.mend(waiting[0], before, np.zeros(0)), *waiting[1:]]

    def mend(self, times: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Take the two stamps before and after these, where the file has them."""
        whole, period = np.concatenate([before, times, after]), self._period
        whole[np.isinf(whole)] = np.nan
        with np.errstate(over="ignore", invalid="ignore"):
            old = whole.copy()
            earlier, own, later = old[:-2], old[1:-1], old[2:]
            if len(odd := np.flatnonzero(~((earlier <= own) & (own <= later)))):
                earlier, own, later = earlier[odd], own[odd], later[odd]
                room = later - earlier > _ROOM_STEPS * period
                far = ~(np.abs(own - earlier) < _FAR_STEPS * period)
                wild = (earlier < later) & (room | far)
                # With no room for it, the row repeats a stamp, and is dropped for that.
                whole[odd[wild] + 1] = np.where(room, (earlier + later) / 2, earlier)[wild]
            for outside, end, sign in ((before, 0, 1), (after, -1, -1)):
                if not len(outside) and len(whole) > 2:
                    next_one, beyond = whole[end + sign], whole[end + 2 * sign]
                    steady = 0 < sign * (beyond - next_one) < _FAR_STEPS * period
                    if steady and not abs(next_one - whole[end]) < _FAR_STEPS * period:
                        stamped = not math.isnan(whole[end])
                        self.doubts_start |= stamped and not end
                        # A last row may also be from another time, so a gap sets it apart.
                        whole[end] = next_one - sign * period * (2 if stamped and end else 1)
        own_rows = slice(len(before), len(before) + len(times))
        changed = np.flatnonzero((whole != old)[own_rows] & ~np.isnan(whole[own_rows]))
        if len(changed) and not self.count:
            self.first = self._rows + int(changed[0])
        self.count, self._rows = self.count + len(changed), self._rows + len(times)
        return whole[own_rows]

    @property
    def notes(self) -> list[str]:
        where = f"row {self.first + 1} of the data"
        note = f"wild or missing time stamps: {self.count}, the first in {where}"
        return [note] if self.count else []


class Linker:
    """Gives the links that `StepClock` would, and asks it only around the steps that are odd."""

    def __init__(self, dt: float, mender: Mender | None = None) -> None:
        self._dt, self._clock, self._mender = dt, timing.StepClock(dt), mender
        self._recent = np.zeros(0)
        self._asked = self._due = 0  # steps from this block's first: where the clock is, and stops
        self._shift, self._last = 0.0, math.nan
        self.problem, self.dropped, self.jumps = "", 0, 0

    def links(self, times: np.ndarray, resets: np.ndarray | None = None) -> np.ndarray:
        """`resets` are the rows that begin an episode, where the time may start anywhere."""
        with np.errstate(over="ignore", invalid="ignore"):
            times, past = self._unbroken(times, resets), len(self._recent)
            whole = np.concatenate([self._recent, times])
            odd = self._odd(whole)
        odd, links = odd[odd >= past] - past, np.ones(len(times), np.int32)
        stretches = [(0, self._due)] if self._due > 0 else []
        for run in np.split(odd, np.flatnonzero(np.diff(odd) > _SETTLING) + 1) if len(odd) else ():
            stretches.append((int(run[0]), int(run[-1]) + _SETTLING))
        for start, self._due in stretches:
            if start - self._asked > _WINDOW:
                self._clock, self._asked = timing.StepClock(self._dt), max(start - _WINDOW, -past)
            end = max(min(self._due, len(times)), self._asked)
            found = list(map(self._clock.link, whole[past + self._asked : past + end].tolist()))
            start = max(start, self._asked)
            links[start:end], self._asked = found[start - self._asked :], end
            self.problem = self.problem or self._problem(links[start:end], times[start:end])
        self._asked, self._due = self._asked - len(times), self._due - len(times)
        self._recent = whole[-_WINDOW:]
        if stretches:
            self.dropped += int((links == timing.DROPPED).sum())
            self.jumps += int((links == timing.JUMP).sum())
        if not past and self._mender and self._mender.doubts_start:
            links[1:2] = timing.JUMP
        if resets is not None:
            links[resets] = timing.RESET
        return links

    @property
    def notes(self) -> list[str]:
        counts = {"late or repeated": self.dropped, "clock jumps": self.jumps}
        notes = [f"{what}: {n}" for what, n in counts.items() if n]
        return [*notes, self.problem] if self.problem else notes

    def _problem(self, links: np.ndarray, times: np.ndarray) -> str:
        intervals = np.diff(times)[links[1:] == timing.INVALID]
        usual = float(np.median(intervals)) if len(intervals) else 0.0
        return f"{wrong_rate(self._dt, usual)}, by its times" if usual > 0 else ""

    def _unbroken(self, times: np.ndarray, resets: np.ndarray | None) -> np.ndarray:
        if resets is not None and len(resets):
            before = np.where(resets > 0, times[resets - 1], self._last)
            leaps = np.nan_to_num(before + self._dt - times[resets], posinf=0, neginf=0)
            shifts = np.cumsum(np.append(self._shift, leaps))
            shifted = times + np.repeat(shifts, np.diff(resets, prepend=0, append=len(times)))
            self._shift = shifts[-1]
        else:
            shifted = times + self._shift
        self._last = times.item(-1)
        return shifted

    def _odd(self, times: np.ndarray) -> np.ndarray:
        """Return the steps that come early or late, or that end a window at another rate."""
        tolerance, odd = RATE_TOLERANCE / 2, []
        for span, (low, high) in ((1, _PLAIN_STEPS), (_WINDOW, (1 - tolerance, 1 + tolerance))):
            spans = times[span:] - times[:-span]
            low, high = low * span * self._dt, high * span * self._dt
            if len(spans) and not low < spans.min() <= spans.max() < high:
                odd.append(np.flatnonzero(~((spans > low) & (spans < high))) + span)
        if not len(self._recent):  # the clock is also quick to judge a file's first steps
            odd.append(np.zeros(1, int))
        return np.unique(np.concatenate(odd)) if odd else np.zeros(0, int)
