"""Find the time of a table's rows: its column, and its unit."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector.channels import RATE_TOLERANCE
from surprise_monitor.errors import InputError, listing
from surprise_monitor.recordings.pace import usual_interval
from surprise_monitor.recordings.stamps import LONGEST_STEP, SHORTEST_STEP, UNIX_TIMES, as_date
from surprise_monitor.recordings.tables.table import Table
from surprise_monitor.streams.topic import SAME_CLOCK_SECONDS

_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_TIME = re.compile(
    r"[_%# ]*(?:(?:header[._/])?stamp|(?:sim|ros|unix|elapsed|date)?[_ ]?time(?:[_ ]?stamp)?|t)"
    r"[ _/\[(]*(?:s|sec|secs|seconds|(ms|us|ns))?[\])]?"
)
_WHOLE_SECONDS = re.compile(r"(.*[._/])?secs?")
_NANOSECONDS = re.compile(r"(.*[._/])?(nanosec|nsec)s?")
_JITTER = 0.25  # of a period; a column that rises less evenly is no clock
_COARSE = 0.4  # of the rows; a clock with a tick for every two rows repeats in half of them
_MOST = 0.8  # of the rows; the rest may be missing, late or wild


class Clock(NamedTuple):
    """A row's time is the sum of these columns, each times its scale. With none, rows are counted.

    Attributes:
        period: The usual seconds between rows.
    """

    columns: list[int]
    scales: list[float]
    period: float

    def times(self, columns: np.ndarray, first_row: int = 0) -> np.ndarray:
        """Take a block that begins with this clock's columns."""
        if not self.columns:
            return np.arange(first_row, first_row + len(columns)) * self.period
        with np.errstate(over="ignore", invalid="ignore"):
            times = columns[:, 0] * self.scales[0]
            return times + columns[:, 1] * self.scales[1] if self.columns[1:] else times


def is_time(name: str) -> bool:
    return bool(_TIME.fullmatch(name.lower().replace("\N{MICRO SIGN}", "u")))


def is_clock(table: Table, column: int) -> bool:
    """Say whether a column holds times, be they the table's own or a second set."""
    name, values = table.names[column].lower(), table.head[:, column]
    if column in table.dated or _WHOLE_SECONDS.fullmatch(name) or _NANOSECONDS.fullmatch(name):
        return True
    timed = "time" in name or "stamp" in name or is_time(name) or _unix_unit(values)
    return bool(timed and _rises(values)) or (is_time(name) and name != "t")


def find_clock(table: Table, row_rate: float | None, joined: bool = False) -> Clock:
    """If the table is `joined` to others, its clock must be one that they share."""
    clock = _named(table, joined) if table.named else None
    clock = clock or _by_its_values(table, row_rate)
    rate = table.rate or row_rate
    table.require_readable(clock.columns if clock else table.dated)
    if clock is None or (row_rate and _is_coarse(table, clock)):
        if not rate:
            raise InputError(
                f"{table.path} has no header with a `time` column; give its rows' rate with --rate"
            )
        return Clock([], [], 1 / rate)
    clock = clock._replace(period=1 / table.rate) if table.rate else clock
    name, times = table.names[clock.columns[0]], table.head[:, clock.columns[0]]
    if _is_coarse(table, clock):
        raise InputError(
            f"{table.path}: most rows share their `{name}` with the next, but not their values. "
            "If each row is a step, give their rate with --rate"
        )
    if not SHORTEST_STEP <= clock.period <= LONGEST_STEP:
        raise InputError(
            f"{table.path}: `{name}` must be in seconds and advance with each row, but it runs "
            f"{listing(times[:4].tolist())}. For other units, head it time_ms, time_us or time_ns"
        )
    return clock


def has_times(table: Table) -> bool:
    return bool((table.named and _named(table, True)) or _by_its_values(table, None))


def _clock(table: Table, columns: list[int], scales: list[float]) -> Clock:
    times = Clock(columns, scales, 0).times(table.head[:, columns])
    return Clock(columns, scales, usual_interval(times[np.isfinite(times)]))


def _named(table: Table, joined: bool) -> Clock | None:
    """A message's own stamp is better than the time at which it was logged, if it is set."""
    names = [name.lower().replace("\N{MICRO SIGN}", "u") for name in table.names]
    timed = [n for n, name in enumerate(names) if _TIME.fullmatch(name)]
    timed.sort(key=lambda n: (names[n] == "t", np.isnan(table.head[:, n]).all()))
    clocks = [_clock(table, [n], [_unit(table, n, names[n])]) for n in timed]
    split = [
        next((n for n, name in enumerate(names) if part.fullmatch(name)), -1)
        for part in (_WHOLE_SECONDS, _NANOSECONDS)
    ]
    if min(split) >= 0:
        clocks.append(_clock(table, split, [1, 1e-9]))
    for clock in clocks[1:]:
        own, logged = (c.times(table.head[:, c.columns]) for c in (clock, clocks[0]))
        if "header" in names[clock.columns[0]] and _rises(own):
            apart = _median(np.abs(own - logged))
            return clocks[0] if joined and apart > SAME_CLOCK_SECONDS else clock
    return clocks[0] if clocks else None


def _unit(table: Table, column: int, name: str) -> float:
    if column in table.dated:
        return 1.0
    if "%time" in table.names:  # rostopic writes every time in nanoseconds
        return _UNITS["ns"]
    return _UNITS.get(_TIME.findall(name)[0]) or _unix_unit(table.head[:, column]) or 1.0


def _by_its_values(table: Table, row_rate: float | None) -> Clock | None:
    """With no name to go by, a column of dates is the time, or else the first may be."""
    if dated := [n for n in sorted(table.dated) if len(np.unique(_finite(table.head[:, n]))) > 1]:
        return _clock(table, dated[:1], [1])
    if not table.names:
        return None
    first, unit = table.head[:, 0], _unix_unit(table.head[:, 0])
    if unit == 1 and table.names[1:] and _is_whole(table.head[:, :2]):
        split = Clock([0, 1], [1, 1e-9], 0)  # as `ros2 topic echo --csv` writes a stamp
        if not _rises(first) and _rises(split.times(table.head)):
            return _clock(table, split.columns, split.scales)
    if not _rises(first):
        return None
    if unit:
        return _clock(table, [0], [unit])
    period = _clock(table, [0], [1]).period
    if table.named or not row_rate or not period:
        return None
    for unit in _UNITS.values():
        if abs(period * unit * row_rate - 1) <= RATE_TOLERANCE:
            return _clock(table, [0], [unit])
    even = np.mean(np.abs(np.diff(_finite(first)) / period - 1) < _JITTER) >= _MOST
    if even and not _is_whole(first) and SHORTEST_STEP <= period <= LONGEST_STEP:
        raise InputError(
            f"{table.path}: its first column looks like seconds at {1 / period:.4g} Hz, but --rate "
            f"is {row_rate:g}. Give that rate, or add a header that names the columns"
        )
    return None


def _is_coarse(table: Table, clock: Clock) -> bool:
    """Rows that are written twice share their values too, and a sparse table's have holes."""
    same = np.diff(clock.times(table.head[:, clock.columns])) == 0
    if not (same.any() and np.isfinite(table.head).all(axis=1).mean() > 0.5):
        return False
    readings = table.head[:, ~(table.head[1:] > table.head[:-1]).all(axis=0)]  # and no counts
    return (same & (readings[1:] != readings[:-1]).any(axis=1)).mean() > _COARSE


def _finite(values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values)]


def _median(values: np.ndarray) -> float:
    values = _finite(values)
    return float(np.median(values)) if len(values) else 0.0


def _rises(values: np.ndarray) -> bool:
    values = _finite(values)
    return len(values) > 1 and bool(np.mean(values[1:] > values[:-1]) >= _MOST)


def _is_whole(values: np.ndarray) -> bool:
    return not (_finite(values) % 1).any()


def _unix_unit(values: np.ndarray) -> float | None:
    if not (values > UNIX_TIMES[0]).any():  # most columns are told apart by this alone
        return None
    usual = _median(values)
    return next((u for u in _UNITS.values() if as_date(usual * u)), None)
