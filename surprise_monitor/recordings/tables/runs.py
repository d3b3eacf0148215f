"""Tell, among the tables in one folder, the sensors of one run from separate runs."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from surprise_monitor.errors import InputError
from surprise_monitor.recordings.tables.clock import has_times, is_clock
from surprise_monitor.recordings.tables.sensor import open_table
from surprise_monitor.recordings.tables.table import Table

_SENSOR = re.compile(
    r"imu|acc|accel|accelerometer|gyro|gyroscope|mag|magnetometer|gps|odom|odometry|joint|wheel"
    r"|encoder|motor|state|obs|observation|action|command|cmd|target|position|velocity|velocities"
    r"|vel|effort|torque|force|wrench|ft|current|contact|pose|mocap|vicon|battery|twist"
)
_PLACE = re.compile(r"left|right|front|rear|data|raw|log|\d+")
_Key = tuple[bool, frozenset[str]]  # whether a run has times, and the words that name it
_Content = tuple[frozenset[str], bool]  # a file's columns, and whether it has times


class _File(NamedTuple):
    """`sensor` is what its name says that it holds, if its name says nothing else."""

    path: Path
    words: list[str]
    columns: frozenset[str]
    sensor: frozenset[str]
    timed: bool


def words_of(path: Path) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", path.stem.lower())


def sensor_names(paths: Sequence[Path]) -> list[str]:
    """Name each file of a run by the words that set it apart, which are the same in every run."""
    words = [words_of(path) for path in paths]
    shared = set.intersection(*map(set, words))
    return ["_".join([w for w in own if w not in shared] or own) for own in words]


def find_runs(paths: Sequence[Path]) -> list[list[Path]]:
    """Files of one kind are separate runs. Files of different kinds are one, if their names match.

    A file that cannot be read stays alone, and is reported when it is opened.
    """
    kinds: list[list[_File]] = []
    seen: dict[tuple[str, ...], _Content] = {}
    for file in filter(None, (_described(path, seen) for path in paths)):
        if kind := next((kind for kind in kinds if _alike(kind[0], file)), None):
            kind.append(file)
        else:
            kinds.append([file])
    runs: dict[_Key, list[Path]] = defaultdict(list)
    for kind in sorted(kinds, key=len, reverse=True):
        shared = set.intersection(*(set(file.words) for file in kind))
        keys = [_run_key(file, shared, runs) for file in kind]
        counts = Counter(keys)
        for key, file in zip(keys, kind, strict=True):
            if counts[key] == 1:
                runs[key].append(file.path)
    run_of = {path: tuple(sorted(run)) for run in runs.values() for path in run}
    return [list(run) for run in dict.fromkeys(run_of.get(path, (path,)) for path in paths)]


def _run_key(file: _File, shared: set[str], known: Collection[_Key]) -> _Key:
    """A run is named by what a file's name does not share with its kind, or else by any part."""
    words = frozenset(file.words)
    if (own := (file.timed, words - shared)) in known and own[1]:
        return own
    return next((key for key in known if key[0] == file.timed and key[1] and key[1] <= words), own)


def _content(table: Table) -> _Content:
    columns = {name.lower() for n, name in enumerate(table.names) if not is_clock(table, n)}
    columns = columns - {"header.seq", "episode"} if table.named else {str(len(table.names))}
    return frozenset(columns), has_times(table)


def _described(path: Path, seen: dict[tuple[str, ...], _Content]) -> _File | None:
    """`seen` spares reading the rows of a file whose header an earlier one had."""
    with suppress(InputError, OSError):
        table, words = open_table(path), words_of(path)
        header = tuple(table.names)
        if header not in seen or not table.named:
            seen[header] = _content(table)
        columns, timed = seen[header]
        sensor = {word for word in words if _SENSOR.fullmatch(word.removesuffix("s"))}
        rest = [word for word in words if word not in sensor]
        if sensor and all(map(_PLACE.fullmatch, rest)):
            sensor |= {word for word in rest if not word.isdigit()}
        elif table.named:
            sensor = set()
        if columns:
            return _File(path, words, columns, frozenset(sensor), timed)
    return None


def _alike(one: _File, other: _File) -> bool:
    if one.sensor and other.sensor and one.sensor != other.sensor:
        return False
    return 2 * len(one.columns & other.columns) > min(len(one.columns), len(other.columns))
