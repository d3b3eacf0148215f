"""What every kind of table offers: named columns of numbers, a block of rows at a time."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path

import numpy as np

from surprise_monitor.detector.channels import MAX_CHANNELS
from surprise_monitor.errors import InputError

MAX_COLUMNS = 8 * MAX_CHANNELS  # an export has many columns besides its channels
HEAD_ROWS = 2048  # enough to tell a rate, and what each column is
Groups = Sequence[Sequence[int]]
Blocks = Generator[list[np.ndarray], None, None]


class Table:
    """Columns of text are left out. A missing value is NaN, and a date is in seconds.

    Attributes:
        named: The file names its columns. Otherwise `names` are their places, from 0.
        dated: The columns that hold dates or times of day.
        left_out: The names of the columns that hold no numbers.
        rate: Rows per second, if the format says.
        problems: For each column, the first number that a lenient read could not make out.
        notes: What was wrong with the file, by its kind. It gains while the file is read.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.named = path, True
        self.names: list[str] = []
        self.dated: set[int] = set()
        self.left_out: list[str] = []
        self.rate: float | None = None
        self.problems: dict[int, str] = {}
        self.notes: dict[str, str] = {}

    def blocks(self, groups: Groups, lenient: bool = False) -> Blocks:
        """Yield an array of [rows, columns] for each group of columns.

        The first is float64, for times. The rest are float32, as steps are.
        If `lenient`, a cell that cannot be read is NaN.
        """
        raise NotImplementedError

    def topic_names(self) -> list[str]:
        """Return the names as PlotJuggler gives them, which is how a channel map finds them."""
        return self.names

    @cached_property
    def head(self) -> np.ndarray:
        """The first rows of every column."""
        if not self.names:
            raise InputError(f"{self.path} holds no columns of numbers")
        parts, rows = [], 0
        with closing(self._first_blocks()) as blocks:
            for (block,) in blocks:
                parts.append(block)
                if (rows := rows + len(block)) >= HEAD_ROWS:
                    break
        if not rows:
            raise InputError(f"{self.path} holds no rows")
        return np.concatenate(parts)[:HEAD_ROWS]

    def never_filled(self, columns: Sequence[int]) -> list[int]:
        """Return those of the columns that hold no number in any row."""
        empty = np.array(columns, int)[np.isnan(self.head[:, columns]).all(axis=0)]
        unseen = np.ones(len(empty), bool)
        if len(empty) and len(self.head) == HEAD_ROWS:
            for (block,) in self.blocks([empty.tolist()], lenient=True):
                unseen &= np.isnan(block).all(axis=0)
                if not unseen.any():
                    break
        return empty[unseen].tolist()

    def require_readable(self, columns: Iterable[int]) -> None:
        for column in columns:
            if column in self.problems:
                raise InputError(self.problems[column])

    def _first_blocks(self) -> Blocks:
        return self.blocks([range(len(self.names))], lenient=True)


def check_width(path: Path, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{path} has {width} columns; the limit is {MAX_COLUMNS}")


def stacked(columns: Sequence[np.ndarray], rows: int, exact: bool) -> np.ndarray:
    """Return [rows, columns]. Each column stays in one piece, which makes this a plain copy."""
    with np.errstate(over="ignore", invalid="ignore"):  # an infinity is reported as a bad value
        block = np.array(columns, np.float64 if exact else np.float32).reshape(len(columns), rows)
    return block.T


def regrouped(blocks: Iterator[list[np.ndarray]], least_rows: int) -> Blocks:
    """Join small blocks, since each costs the same work whatever its size."""
    waiting, rows = [], 0
    for block in blocks:
        waiting.append(block)
        rows += len(block[0])
        if rows >= least_rows:
            yield _joined(waiting)
            waiting, rows = [], 0
    if rows:
        yield _joined(waiting)


def _joined(blocks: list[list[np.ndarray]]) -> list[np.ndarray]:
    return blocks[0] if len(blocks) == 1 else list(map(np.concatenate, zip(*blocks, strict=True)))
