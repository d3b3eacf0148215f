"""A CSV file as people save it. Arrow reads it, but for the blocks that hold an untidy row."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from surprise_monitor.errors import InputError
from surprise_monitor.recordings.tables import cells
from surprise_monitor.recordings.tables.clock import is_time
from surprise_monitor.recordings.tables.csv_header import HEADER_WITHIN, find_header, split
from surprise_monitor.recordings.tables.table import Blocks, Groups, Table, check_width, stacked

BLOCK_BYTES = 4 << 20  # large enough that the work for each column is small beside parsing
HEAD_BYTES = 1 << 18  # of the blocks that only give the first rows
MAX_LINE_BYTES = 1 << 20  # room for the most columns; a longer line is no table
SAMPLE_ROWS = 100  # these tell numbers from dates and text
_ALIKE_ROWS = 10  # that end in the same form of number, before a shorter one counts as cut
_DATED_ROWS = 9  # most of these must look like dates; matching every row would be slow
_BOM = b"\xef\xbb\xbf"
_NULLS = sorted({form(word) for word in cells.MISSING for form in (str, str.upper, str.title)})


class CsvFile(Table):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with path.open("rb") as file:
            start = file.read(MAX_LINE_BYTES)
        self._newline = b"\r" if b"\n" not in start and b"\r" in start else b"\n"
        lines = self._first_lines()
        with self._naming():
            texts = [line.decode("utf-8-sig") for line in lines]
            check_width(path, max((t.count(s) for t in texts[:1] for s in ",;\t"), default=0) + 1)
            skipped, self._separator, header = find_header(path, texts)
            self._repeated = split(texts[skipped - 1], self._separator) if header else None
            sample = list(self._rows("".join(texts[skipped:])))
        if header and sample and not re.search(r"\d", "".join(sample[0][1])):  # a row of units
            skipped += sample.pop(0)[0]
        self._start = sum(map(len, lines[:skipped]))
        if not skipped and start.startswith(_BOM):
            self._start = len(_BOM)
        self.first_row = [cell.strip() for cell in sample[0][1]] if sample else []
        self.named = header is not None
        self.header = header or [str(place) for place in range(len(self.first_row))]
        check_width(path, len(self.header))
        self._marks: set[str] = set()
        self._flags: set[int] = set()
        self._places: list[int] = []  # of the columns in `names`
        self._sort_columns([row for _, row in sample[:SAMPLE_ROWS]])

    def blocks(self, groups: Groups, lenient: bool = False) -> Blocks:
        return self._blocks(groups, lenient, BLOCK_BYTES)

    def _first_blocks(self) -> Blocks:
        return self._blocks([range(len(self.names))], True, min(HEAD_BYTES, BLOCK_BYTES))

    def _first_lines(self) -> list[bytes]:
        lines: list[bytes] = []
        for _, data in self._pieces(0, HEAD_BYTES // 4):
            lines += data.splitlines(keepends=True)
            if len(lines) > HEADER_WITHIN + SAMPLE_ROWS:
                break
        if lines and not lines[-1].endswith((b"\n", b"\r")):  # a cut may fall within a character
            lines[-1] = lines[-1].rstrip(bytes(range(128, 256)) + b"\0")
        return lines[: HEADER_WITHIN + SAMPLE_ROWS]

    def _sort_columns(self, sample: list[list[str]]) -> None:
        for place, name in enumerate(self.header):
            column = [row[place] for row in sample if place < len(row)]
            filled = [cell for cell in column if not cells.is_missing(cell)]
            dated = 2 * sum(map(cells.is_date, filled[:_DATED_ROWS])) > len(filled[:_DATED_ROWS])
            text = filled and all(map(cells.is_text, filled)) and not (dated or is_time(name))
            if not name:
                continue
            if text:
                self.left_out.append(name)
                continue
            if dated:
                self.dated.add(len(self.names))
            elif filled and all(cell.lower() in cells.FLAGS for cell in filled):
                self._flags.add(len(self.names))
            elif not self._marks and not is_time(name):
                marks = [m for m in ".," if m in "".join(filled) and m != self._separator]
                self._marks = set(marks[:1])
            self.names.append(name)
            self._places.append(place)

    @contextmanager
    def _naming(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError:
            raise InputError(f"{self.path} is not UTF-8 text; save it as CSV UTF-8") from None
        except csv.Error as error:
            raise InputError(f"cannot read {self.path} as CSV: {error}") from None

    def _pieces(self, offset: int, size: int) -> Iterator[tuple[int, bytes]]:
        """Yield whole rows, with where they start. What follows the last newline comes apart."""
        with self.path.open("rb") as file:
            file.seek(offset)
            while data := file.read(size):
                while not (end := self._end_of_rows(data)) and (more := file.read(size)):
                    data += more
                    if len(data) > MAX_LINE_BYTES + 2 * size:
                        raise InputError(
                            f"{self.path} has a line of over {MAX_LINE_BYTES >> 20} MB, the limit"
                        )
                yield offset, data[: end or None]
                offset = file.seek(offset + (end or len(data)))

    def _end_of_rows(self, data: bytes) -> int:
        """A remark in quotes may hold a newline, which ends no row."""
        end = data.rfind(self._newline) + 1
        if b'"' in data and data.count(b'"', 0, end) % 2:
            opening = data.rfind(b'"', 0, end)
            return data.rfind(self._newline, 0, opening) + 1 or end
        return end

    def _blocks(self, groups: Groups, lenient: bool, size: int) -> Blocks:
        wanted = sorted({column for group in groups for column in group})
        options, before, file_size = self._options(wanted), b"", self.path.stat().st_size
        for offset, data in self._pieces(self._start, size):
            if offset + len(data) >= file_size:
                data = self._without_a_cut_row(data, before)
            before = data
            columns = self._by_arrow(data, wanted, options)
            if columns is None:
                with self._naming():
                    columns = self._cell_by_cell(data, offset, wanted, lenient)
            if rows := len(columns[wanted[0]]):
                yield [
                    stacked([columns[column] for column in group], rows, exact=not number)
                    for number, group in enumerate(groups)
                ]

    def _without_a_cut_row(self, data: bytes, before: bytes) -> bytes:
        """A logger that is killed stops in mid-row, and a power cut can leave zeros after that."""
        ended = data.rstrip(b"\0")
        data = ended.rstrip()
        start = data.rfind(self._newline) + 1
        lines = [
            *(data[:start] or before).rsplit(self._newline, _ALIKE_ROWS + 1)[1:-1],
            data[start:],
        ]
        *earlier, last = [split(line.decode(errors="replace"), self._separator) for line in lines]
        usual = min(len(earlier[-1]) if earlier else len(self.header), len(self.header))
        cut = len(last) < usual and data[start : start + 1] not in (b"#", b"")
        if not cut and last and not ended.endswith((b"\n", b"\r")):
            cut = len(last) - 1 in self._places and _is_cut(last[-1], [r[-1] for r in earlier if r])
        if cut:
            self.notes["cut"] = "its last row is cut short, and is left out"
        return data[:start] if cut else ended

    def _options(self, wanted: Sequence[int]) -> tuple[object, object, object]:
        width = max(len(self.header), len(self.first_row))
        types = {str(place): pa.null() for place in range(len(self.header), width)}
        for column in wanted:
            kind = pa.bool_() if column in self._flags else pa.float64()
            types[str(self._places[column])] = pa.string() if column in self.dated else kind
        return (
            arrow_csv.ReadOptions(column_names=[str(place) for place in range(width)]),
            arrow_csv.ParseOptions(delimiter=self._separator),
            arrow_csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=_NULLS,
                strings_can_be_null=True,
                decimal_point="," if "," in self._marks else ".",
            ),
        )

    def _by_arrow(
        self, data: bytes, wanted: Sequence[int], options: tuple[object, object, object]
    ) -> dict[int, np.ndarray] | None:
        """Return None if a row is untidy: a comment, a repeated header, an odd number."""
        if b"#" in data and re.search(rb"(^|[\r\n])#", data):
            return None
        try:
            table = arrow_csv.read_csv(pa.BufferReader(data), *options)
            arrays = dict(zip(wanted, table.columns[-len(wanted) :], strict=True))
            columns = {
                n: cells.moments(array.combine_chunks()) if n in self.dated else _numbers(array)
                for n, array in arrays.items()
            }
        except ValueError:
            return None
        if not self._marks and any((c % 1 > 0).any() for c in self._readings(columns)):
            self._marks = {"."}
        if all(array.null_count for array in arrays.values()):
            # A row with only separators is an empty row.
            filled = ~np.all([np.isnan(column) for column in columns.values()], axis=0)
            return {n: column[filled] for n, column in columns.items()}
        return columns

    def _readings(self, columns: dict[int, np.ndarray]) -> Iterator[np.ndarray]:
        for n, column in columns.items():
            if n not in self.dated and not is_time(self.names[n]):
                yield column[np.isfinite(column)]

    def _rows(self, text: str) -> Iterator[tuple[int, list[str]]]:
        lines = io.StringIO(text, newline="")
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
        for row in reader:
            if "".join(row).strip() and not cells.is_comment(row[0]) and row != self._repeated:
                yield reader.line_num, row

    def _cell_by_cell(
        self, data: bytes, offset: int, wanted: Sequence[int], lenient: bool
    ) -> dict[int, np.ndarray]:
        rows = list(self._rows(data.decode()))
        least, width = self._places[-1] + 1, len(self.header)
        for line, row in rows:
            if len(row) < least or any(row[width:]):
                hint = ". With decimal commas, use ; between cells" if len(row) > width else ""
                raise InputError(
                    f"{self._where(offset, line)}: {len(row)} cells, but the "
                    f"{'header' if self.named else 'first row'} has {width}{hint}"
                )
        return {column: self._column(rows, column, offset, lenient) for column in wanted}

    def _column(
        self, rows: list[tuple[int, list[str]]], column: int, offset: int, lenient: bool
    ) -> np.ndarray:
        name, place, values = self.names[column], self._places[column], np.full(len(rows), np.nan)
        timed = column in self.dated or is_time(name)
        parse = cells.moment if column in self.dated else cells.number if timed else self._reading
        for index, (line, row) in enumerate(rows):
            try:
                values[index] = parse(row[place])
            except ValueError as error:
                if lenient and (column in self.problems or cells.is_text(row[place])):
                    continue
                problem = f"{self._where(offset, line)}, column {name}: {row[place]!r} {error}"
                if not lenient:
                    raise InputError(problem) from None
                self.problems[column] = problem
        return values

    def _reading(self, cell: str) -> float:
        value = cells.number(cell)
        if mark := "," if "," in cell else "." if "." in cell else "":
            self._marks = self._marks or {mark}
            if mark not in self._marks:
                raise ValueError("is ambiguous, since this file has both decimal points and commas")
        return value

    def _where(self, offset: int, line: int) -> str:
        """Lines are counted only for an error, since counting would slow every read."""
        with self.path.open("rb") as file:
            while offset and (data := file.read(min(offset, BLOCK_BYTES))):
                line, offset = line + data.count(self._newline), offset - len(data)
        return f"{self.path}, line {line}"


def _numbers(array: pa.ChunkedArray) -> np.ndarray:
    return (array.cast(pa.float64()) if pa.types.is_boolean(array.type) else array).to_numpy()


def _is_cut(cell: str, earlier: list[str]) -> bool:
    """Say whether a file's last cell stops short of the form that those above it have."""

    def form(text: str) -> str:
        return re.sub(r"\d", "0", text.lstrip("+-0123456789")).replace("-", "+")

    if earlier and all(map(cells.is_number, earlier)) and not cells.is_number(cell):
        return True
    forms = set(map(form, earlier))
    return len(earlier) >= _ALIKE_ROWS and len(forms) == 1 and len(form(cell)) < len(forms.pop())
