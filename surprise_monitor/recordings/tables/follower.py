"""Sample one sensor's file at the times of the steps, which another file sets."""

from __future__ import annotations

import math

import numpy as np

from surprise_monitor.errors import InputError
from surprise_monitor.recordings.holes import Holes
from surprise_monitor.recordings.tables.sensor import Sensor

OVERDUE_PERIODS = 2.5  # as for a topic with no stamps: one lost sample is bridged, with jitter
LATE_SECONDS = 1.0  # a file that starts or ends within this of the rest is not remarked on
_SAME_TICK = 0.25  # of a period: files that are written in one loop differ by less


class Follower:
    """Each step takes the newest sample. Once the next is overdue, the values are missing.

    With `hold`, a sample stands for any time.
    """

    def __init__(self, sensor: Sensor, dt: float, hold: bool) -> None:
        self._sensor, self._rows, period = sensor, sensor.rows(), sensor.clock.period
        self._slack = _SAME_TICK * min(period, dt)
        self._oldest = math.inf if hold else max(OVERDUE_PERIODS * period, dt)
        self._times = np.array([-math.inf])
        widths = len(sensor.columns.obs), len(sensor.columns.action)
        self._values = [np.full((1, width), np.nan, np.float32) for width in widths]
        self._holes, self._ended, self._used = Holes(), False, False
        self._first = self._first_step = self._last_step = math.nan

    def sample(self, steps: np.ndarray) -> list[np.ndarray]:
        """Return the observation's and the action's columns, at times that never run back."""
        if math.isnan(self._first_step):
            self._first_step = steps.item(0)
        self._last_step = steps.item(-1)
        sampled = [np.empty((len(steps), part.shape[1]), np.float32) for part in self._values]
        start = 0
        while start < len(steps):
            reached = math.inf if self._ended else self._times[-1] - self._slack
            end = max(int(np.searchsorted(steps, reached)), start)
            rows = np.searchsorted(self._times, steps[start:end] + self._slack, "right") - 1
            missing = ~(steps[start:end] - self._times[rows] <= self._oldest) | (
                self._times[rows] == -math.inf
            )
            for part, values in zip(sampled, self._values, strict=True):
                part[start:end] = values[rows]
                part[start:end][missing] = np.nan
            self._used |= not missing.all()
            if (start := end) < len(steps):
                self._read_on(steps.item(start))
        return sampled

    def finish(self) -> None:
        if not self._used and not math.isnan(self._first_step):
            raise InputError(
                f"{self._sensor.table.path} starts at {self._first:.2f} s and shares no time with "
                f"the files beside it, which run from {self._first_step:.2f} to "
                f"{self._last_step:.2f} s. If it is another run, keep it in another folder"
            )

    @property
    def notes(self) -> list[str]:
        notes = self._holes.notes
        if (late := self._first - self._first_step) > LATE_SECONDS:
            notes.append(f"it starts {late:.1f} s after the rest")
        early = self._last_step - self._times[-1]
        if self._ended and early > max(LATE_SECONDS, self._oldest):
            notes.append(f"it ends {early:.1f} s before the rest")
        return [f"{self._sensor.table.path}: {note}" for note in notes]

    def _read_on(self, step: float) -> None:
        """Keep the samples from the one that serves this step, and add the next block."""
        rows = next(self._rows, None)
        if rows is None:
            self._ended = True
            return
        newest = np.fmax.accumulate(np.append(self._times[-1], rows.times))
        check_order(self._sensor, rows.times, newest[1:])
        if not (fresh := rows.times > newest[:-1]).all():
            rows = rows.part(fresh)
        kept = slice(max(np.searchsorted(self._times, step, "right") - 1, 0), None)
        times = np.append(self._times[-1], rows.times)
        holes = np.flatnonzero((np.diff(times) > self._oldest) & (times[:-1] > -math.inf))
        period = self._sensor.clock.period
        self._holes.add(times[holes] + period - self._first_step, np.diff(times)[holes] - period)
        if math.isnan(self._first) and len(rows.times):
            self._first = rows.times.item(0)
        self._times = np.append(self._times[kept], rows.times)
        new = rows.obs, rows.action
        self._values = [np.vstack([v[kept], n]) for v, n in zip(self._values, new, strict=True)]


def check_order(sensor: Sensor, times: np.ndarray, newest: np.ndarray) -> None:
    """`newest` is the latest time up to each row."""
    if len(back := np.flatnonzero(times < newest - LATE_SECONDS)):
        raise InputError(
            f"{sensor.table.path}: its time runs back from {newest[back[0]]:.2f} to "
            f"{times[back[0]]:.2f} s, so it cannot be matched with the files beside it"
        )
