"""One table, with its clock and its channels, as a stream of timed rows."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np

from surprise_monitor.recordings.formats import PARQUET, lerobot_root
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.recordings.stamps import Mender
from surprise_monitor.recordings.tables.clock import find_clock
from surprise_monitor.recordings.tables.columns import choose_columns
from surprise_monitor.recordings.tables.csv_file import CsvFile
from surprise_monitor.recordings.tables.lerobot import LeRobotSet
from surprise_monitor.recordings.tables.parquet_file import ParquetFile
from surprise_monitor.recordings.tables.rostopic import RostopicFile, is_rostopic
from surprise_monitor.recordings.tables.table import Table
from surprise_monitor.recordings.thinning import repeats_every


class Rows(NamedTuple):
    """`episode` counts the episodes before each row's own."""

    times: np.ndarray
    obs: np.ndarray
    action: np.ndarray
    episode: np.ndarray
    abnormal: np.ndarray

    def part(self, rows: np.ndarray) -> Rows:
        return Rows(*(array[rows] for array in self))


def open_table(path: Path) -> Table:
    if root := lerobot_root(path):
        return LeRobotSet(path, root)
    if path.suffix.lower() in PARQUET:
        return ParquetFile(path)
    table = CsvFile(path)
    return RostopicFile(path) if is_rostopic(table) else table


class Sensor:
    """With `joined`, it is one of several files of a run. With `actions`, it holds the action."""

    def __init__(
        self, path: Path, options: ReadOptions, joined: bool = False, actions: bool = False
    ) -> None:
        self.table = open_table(path)
        self.clock = find_clock(self.table, options.row_rate, joined)
        self.columns = choose_columns(self.table, self.clock, options, actions)
        self.mender = Mender(self.clock.period)

    def repeats_every(self, columns: dict[int, str]) -> float:
        head = self.table.head
        return repeats_every(self.clock.times(head[:, self.clock.columns]), head[:, list(columns)])

    def notes(self) -> list[str]:
        notes = [*self.columns.notes, *self.table.notes.values(), *self.mender.notes]
        return [f"{self.table.path}: {note}" for note in notes]

    def rows(self) -> Iterator[Rows]:
        """Each pass has a `mender` of its own."""
        self.mender = Mender(self.clock.period)
        return (Rows(*block) for block in self.mender.mended(self._blocks()))

    def _blocks(self) -> Iterator[list[np.ndarray]]:
        found, count, episodes = self.columns, 0, 0
        marks = [self.clock.columns, found.episode[:1], found.done[:1], found.abnormal]
        groups = [[n for mark in marks for n in mark], list(found.obs), list(found.action)]
        edges = np.cumsum([len(mark) for mark in marks[:-1]])
        before = None
        for exact, obs, action in self.table.blocks(groups):
            episode = np.full(len(exact), episodes)
            if found.episode or found.done:
                whole = np.concatenate([exact[:1] if before is None else before, exact])
                _, numbers, done, _ = np.split(whole, edges, axis=1)
                # A missing number begins no episode.
                changed = (numbers[1:] > numbers[:-1]) | (numbers[1:] < numbers[:-1])
                begins = _any_column(changed) | _any_column(done[:-1] > 0)
                begins[0] &= before is not None
                starts = np.flatnonzero(begins)
                lengths = np.diff(starts, prepend=0, append=len(exact))
                episode = np.repeat(episodes + np.arange(len(lengths)), lengths)
            abnormal = _any_column(exact[:, edges[-1] :] > 0)
            yield [self.clock.times(exact, count), obs, action, episode, abnormal]
            count, episodes, before = count + len(exact), episode[-1], exact[-1:]


def _any_column(flags: np.ndarray) -> np.ndarray:
    """For a few columns, this is much faster than `any` along the rows."""
    return reduce(np.logical_or, flags.T, np.zeros(len(flags), bool))
