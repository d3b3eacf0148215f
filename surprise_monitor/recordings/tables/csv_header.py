"""Find a CSV file's separator, its header if it has one, and where its rows begin."""

from __future__ import annotations

import csv
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from surprise_monitor.errors import InputError
from surprise_monitor.recordings.tables import cells
from surprise_monitor.recordings.tables.clock import is_time

# A comma may also be a decimal mark, and a space may follow any of the others.
SEPARATORS = ";\t|, "
HEADER_WITHIN = 100  # lines
_UNIT = re.compile(r"[\[(].*[\])]|-|[mun]?s|sec|seconds")


class Header(NamedTuple):
    """`names` is None if there is no header. `lines` come before the first row."""

    lines: int
    separator: str
    names: list[str] | None


def split(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        row = next(
            csv.reader([line.rstrip("\r\n")], delimiter=separator, skipinitialspace=True), []
        )
        return [cell.strip() for cell in row]
    return []


def find_header(path: Path, lines: list[str]) -> Header:
    lines = lines[:HEADER_WITHIN]
    header = _with_a_time(lines) or _above_the_numbers(lines)
    if not header:
        raise InputError(
            f"{path} has neither a header with a `time` column nor rows of numbers in its first "
            f"{HEADER_WITHIN} lines"
        )
    if header.names:  # NumPy's savetxt writes its header as a comment
        names = [cells.bare(name) for name in header.names]
        names[0] = names[0].lstrip("# ")
        if header.separator == " " and header.names[0] == "#":
            del names[0]
        return header._replace(names=names)
    return header


def _is_row(row: list[str]) -> bool:
    filled = [cell for cell in row if not cells.is_missing(cell)]
    numbers = sum(cells.is_number(cell) for cell in filled)
    dates = sum(cells.is_date(cell) for cell in filled)
    return numbers > 0 and 2 * (numbers + dates) >= len(filled) and not cells.is_comment(row[0])


def _with_a_time(lines: list[str]) -> Header | None:
    """The header is the last line with a time column before the first row of numbers."""
    found = None
    for number, line in enumerate(lines):
        for separator in SEPARATORS:
            row = split(line, separator)
            timed = any(is_time(cells.bare(cell)) for cell in row)
            if timed and sum(map(bool, row)) > 1 and not any(map(cells.is_date, row)):
                if separator != " " or not any(mark in line for mark in SEPARATORS[:-1]):
                    found = Header(number + 1, separator, row)
                break
        if found and found.lines <= number:
            if _is_row(split(line, found.separator)):
                return found
            if found.separator == " " and any(_is_row(split(line, s)) for s in SEPARATORS[:-1]):
                return None  # that was a title with the word "time" in it
    return found


def _above_the_numbers(lines: list[str]) -> Header | None:
    """Take the rows from the end of the lines up, for as long as they hold numbers."""
    filled = [n for n, line in enumerate(lines) if line.strip(f'{SEPARATORS}\r\n"')]
    rows = [n for n in filled if not cells.is_comment(lines[n])]
    if not rows:
        return None
    model = lines[rows[-2] if len(rows) > 2 else rows[-1]]  # the last may be cut short
    separator = next((s for s in SEPARATORS if len(split(model, s)) > 1), ",")
    width, table = len(split(model, separator)), {n: split(lines[n], separator) for n in filled}
    # A spreadsheet pads a title to the table's width, with empty cells.
    full = [n for n in filled if 2 * sum(map(bool, table[n])) > width]
    first = next((n for n in full if _is_row(table[n])), None)
    if first is None:
        return None
    # pandas heads unnamed columns with their places, and its index with nothing.
    indexed = not table[first][0]
    places = range(width - 1 if indexed else width)
    if [cell for cell in table[first] if cell] == [*map(str, places)]:
        return Header(first + 1, separator, table[first] if indexed else None)
    spare = 1 if separator == " " else 0  # a comment's mark is then a cell of its own
    above = [n for n in full if n < first and abs(len(table[n]) - width) <= spare]
    above = above or [n for n in full if n < first and len(table[n]) > 1]
    if len(above) > 1 and _is_units(table[above[-1]]):
        above.pop()
    return (
        Header(above[-1] + 1, separator, table[above[-1]])
        if above
        else Header(first, separator, None)
    )


def _is_units(row: list[str]) -> bool:
    return len(set(row)) < len(row) or any(map(_UNIT.fullmatch, row))
