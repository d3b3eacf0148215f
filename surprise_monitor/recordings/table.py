"""Read a CSV file as people save it: find its header, its separator and its numbers."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timezone
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from dateutil import parser as dates

from surprise_monitor.detector.channels import MAX_CHANNELS
from surprise_monitor.errors import InputError

SEPARATORS = ",;\t| "
HEADER_WITHIN = 100  # lines
BLOCK = 4096
MAX_COLUMNS = 8 * MAX_CHANNELS
_TIME = re.compile(
    r"[_%# ]*(?:time|timestamp|time_stamp|datetime|date_time|t)"
    r"[ _/\[(]*(s|sec|secs|seconds|ms|us|ns)?[\])]?"
)
_SECONDS = {"ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-"}
_FLAGS = {"true": 1.0, "false": 0.0}
_NUMBER_WORDS = {*_FLAGS, "nan", "inf", "infinity"}
_EPOCH = datetime(1970, 1, 1)


class Block(NamedTuple):
    """Rows of a table. A value is NaN where it is missing, and `filled` where its cell has text."""

    times: np.ndarray
    values: np.ndarray
    filled: np.ndarray


def _is_prose(cells: Iterable[str]) -> bool:
    words = (cell.strip().lower() for cell in cells)
    filled = (word for word in words if word not in _MISSING)
    first = next(filled, "")
    return all(word[:1].isalpha() and word not in _NUMBER_WORDS for word in chain([first], filled))


class Table:
    """The columns other than the time. Remarks, and a column with no name, are left out."""

    def __init__(self, path: Path) -> None:
        self.path, self._decimal_marks = path, set[str]()
        with self._lines() as file:
            head = list(islice(file, HEADER_WITHIN))
        self._skipped, self._separator, header = self._find_header(head)
        self._time = next(n for n, name in enumerate(header) if _TIME.fullmatch(name.lower()))
        unit = _TIME.findall(header[self._time].lower())[0]
        self._unit = _SECONDS.get("ns" if header[self._time] == "%time" else unit, 1.0)
        self._header = header
        if len(header) > MAX_COLUMNS:
            raise InputError(f"{path} has {len(header)} columns; the limit is {MAX_COLUMNS}")
        with self._lines() as file:
            lines = islice(file, self._skipped, None)
            first = list(islice(self._rows(lines, self._skipped), BLOCK))
        if first and not re.search(r"\d", "".join(first[0][1])):  # a row of units
            self._skipped = first.pop(0)[0]
        self._kept = [
            n
            for n, name in enumerate(header)
            if name and n != self._time and not _is_prose(row[n] for _, row in first if row[n:])
        ]
        self.columns = [header[index] for index in self._kept]

    @contextmanager
    def _lines(self) -> Iterator[Any]:
        try:
            with self.path.open(encoding="utf-8-sig", newline="") as file:
                yield file
        except UnicodeDecodeError:
            raise InputError(f"{self.path} is not UTF-8 text; save it as CSV UTF-8") from None
        except csv.Error as error:
            raise InputError(f"cannot read {self.path} as CSV: {error}") from None

    def _rows(self, lines: Iterable[str], skipped: int) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
        for row in reader:
            if "".join(row).strip() and row[0][:1] != "#" and row != self._header:
                yield skipped + reader.line_num, row

    def _find_header(self, lines: list[str]) -> tuple[int, str, list[str]]:
        """The header is the last line with a time column before the first row of numbers."""
        found = None
        for number, line in enumerate(lines):
            for separator in SEPARATORS:
                with suppress(csv.Error):
                    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                    cells = [cell.strip() for cell in cells]
                    if len(cells) > 1 and any(_TIME.fullmatch(cell.lower()) for cell in cells):
                        found = number + 1, separator, cells
                        break
            if found and found[0] <= number and re.match(r"""[\s"',;|]*[-+]?[\d.]""", line):
                break
        if not found:
            raise InputError(
                f"{self.path} has no header with a `time` column in its first {HEADER_WITHIN} lines"
            )
        return found

    def blocks(self, columns: list[int]) -> Iterator[Block]:
        """Yield the chosen columns. NumPy reads them for as long as every cell is a number."""
        wanted, skipped = [self._kept[column] for column in columns], self._skipped
        with self._lines() as file:
            rest = islice(file, skipped, None)
            while (lines := list(islice(rest, BLOCK))) and (plain := self._plain(lines, wanted)):
                skipped += len(lines)
                yield plain
            rows = self._rows(chain(lines, rest), skipped)
            while block := list(islice(rows, BLOCK)):
                yield self._cell_by_cell(block, wanted)

    def _plain(self, lines: list[str], wanted: list[int]) -> Block | None:
        with suppress(ValueError):
            if any(map(str.strip, lines)):
                table = np.loadtxt(lines, delimiter=self._separator, comments=None, ndmin=2)
                if table.shape[1] == len(self._header):
                    values = table[:, wanted]
                    self._decimal_marks |= {"."} if (values > np.floor(values)).any() else set()
                    return Block(
                        table[:, self._time] * self._unit, values, np.ones(values.shape, bool)
                    )
        return None

    def _cell_by_cell(self, block: list[tuple[int, list[str]]], wanted: list[int]) -> Block:
        least, width = max([self._time, *self._kept]) + 1, len(self._header)
        for line, row in block:
            if len(row) < least or any(row[width:]):
                raise InputError(
                    f"{self.path}, line {line}: {len(row)} cells, but the header has "
                    f"{width}. With decimal commas, use ; between cells"
                )
        cells = [[row[column] for column in wanted] for _, row in block]
        times = [self._seconds(row[self._time].strip(), line) for line, row in block]
        return Block(np.array(times), *self._numbers(cells, [line for line, _ in block], wanted))

    def _numbers(
        self, cells: list[list[str]], lines: list[int], columns: list[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        if not self._decimal_marks - {"."}:
            with suppress(ValueError):
                values = np.array(cells, float)
                self._decimal_marks |= {"."} if any("." in cell for cell in cells[0]) else set()
                return values, np.ones(values.shape, bool)
        rows = [
            [
                self._number(cell, line, n) if cell else np.nan
                for cell, n in zip(row, columns, strict=True)
            ]
            for row, line in zip(cells, lines, strict=True)
        ]
        return np.array(rows), np.array([[bool(cell) for cell in row] for row in cells])

    def _number(self, cell: str, line: int, column: int) -> float:
        text = cell.strip().lower().replace("\N{MINUS SIGN}", "-")
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            if text in _MISSING or text in _FLAGS:
                return _FLAGS.get(text, np.nan)
            raise self._refusal(cell, line, column, "is not a number") from None
        self._decimal_marks.update(mark for mark in ".," if mark in text)
        if len(self._decimal_marks) > 1:
            why = "is ambiguous, since this file has both decimal points and commas"
            raise self._refusal(cell, line, column, why)
        return value

    def _refusal(self, cell: str, line: int, column: int, why: str) -> InputError:
        return InputError(
            f"{self.path}, line {line}, column {self._header[column]}: {cell!r} {why}"
        )

    def _seconds(self, cell: str, line: int) -> float:
        with suppress(ValueError):
            return float(cell.replace(",", ".")) * self._unit
        try:
            moment = datetime.fromisoformat(cell)
        except ValueError:
            moment = self._date(cell, line)
        return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()

    def _date(self, cell: str, line: int) -> datetime:
        try:
            readings = {
                dates.parse(cell, default=_EPOCH, dayfirst=first)
                for first in (False, not re.match(r"\d{4}", cell))
            }
        except (ValueError, OverflowError):
            raise self._refusal(cell, line, self._time, "is neither seconds nor a date") from None
        if len(readings) > 1:
            why = "could be day first or month first; write it as YYYY-MM-DD"
            raise self._refusal(cell, line, self._time, why)
        return readings.pop()
