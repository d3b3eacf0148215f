"""Parquet files of one layout, read in turn. Lists and structs give a column for each number."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import parquet, types

from surprise_monitor.detector.channels import MAX_CHANNELS
from surprise_monitor.errors import InputError
from surprise_monitor.recordings.tables import cells
from surprise_monitor.recordings.tables.clock import is_time
from surprise_monitor.recordings.tables.table import (
    HEAD_ROWS,
    Blocks,
    Groups,
    Table,
    check_width,
    regrouped,
    stacked,
)

BLOCK_VALUES = 1 << 22  # bounds a wide table's memory
BLOCK_ROWS = 1 << 16  # smaller blocks are slower, since each column of each has a fixed cost
_BUFFER_BYTES = 1 << 12  # for each column; with none, Arrow loads a whole row group
_THREADS_FROM_ROWS = 10_000  # fewer are decoded sooner than threads wake
_SAMPLE_ROWS = 64  # these give each list's length


class Field(NamedTuple):
    """A number, or a list of `width` numbers. `path` leads to it through any structs."""

    path: tuple[str, ...]
    width: int
    listed: bool

    @property
    def name(self) -> str:
        return ".".join(self.path)


class ParquetFile(Table):
    def __init__(self, path: Path, files: Sequence[Path] = ()) -> None:
        super().__init__(path)
        self._files = files or [path]
        self._columns: list[tuple[Field, int]] = []
        with _opened(self._files[0]) as file:
            leaves = [leaf for field in file.schema_arrow for leaf in _leaves(field, ())]
            check_width(path, len(leaves))
            for leaf, kind in leaves:
                self._add(file, leaf, kind)
        check_width(path, len(self.names))

    def blocks(self, groups: Groups, lenient: bool = False) -> Blocks:
        rows = min(BLOCK_VALUES // max(sum(map(len, groups)), 1) + 1, BLOCK_ROWS)
        return regrouped(self._blocks(groups, rows), rows // 4)

    def _first_blocks(self) -> Blocks:
        return self._blocks([range(len(self.names))], HEAD_ROWS)

    def _wants(self, name: str) -> bool:
        return True

    def _names(self, field: Field) -> list[str]:
        name = "action" if field.name == "actions" else field.name
        return [f"{name}.{index}" for index in range(field.width)] if field.listed else [name]

    def _add(self, file: parquet.ParquetFile, path: tuple[str, ...], kind: pa.DataType) -> None:
        name, listed, width = ".".join(path), _is_list(kind), 1
        while _is_list(kind):
            width *= getattr(kind, "list_size", 0)  # 0 if the type leaves it open
            kind = kind.value_type
        dated = _is_time(kind) or (_is_string(kind) and is_time(name))
        readable = self._wants(name) and (_is_number(kind) or (dated and not listed))
        width = (width or _list_width(file, path)) if readable else 0
        if not 0 < width <= MAX_CHANNELS:  # a longer list is an image or a scan
            self.left_out.append(name)
            return
        field = Field(path, width, listed)
        self.dated |= {len(self.names)} if dated else set()
        self._columns += [(field, index) for index in range(width)]
        self.names += self._names(field)

    def _blocks(self, groups: Groups, rows: int) -> Blocks:
        # Each group, as runs of columns that come from one field.
        runs = [
            [(field, [index for _, index in run]) for field, run in groupby(columns, itemgetter(0))]
            for columns in ([self._columns[column] for column in group] for group in groups)
        ]
        fields = list(dict.fromkeys(field for group in runs for field, _ in group))
        names = [field.name for field in fields]
        for path in self._files:
            with _opened(path) as file:
                threads = pa.cpu_count() > 1 and file.metadata.num_rows > _THREADS_FROM_ROWS
                for batch in file.iter_batches(rows, columns=names, use_threads=threads):
                    arrays = {field: _values(path, batch, field) for field in fields}
                    yield [
                        _gathered(arrays, group, len(batch), exact=not number)
                        for number, group in enumerate(runs)
                    ]


@contextmanager
def _opened(path: Path) -> Iterator[parquet.ParquetFile]:
    try:
        with pa.OSFile(os.fsencode(path)) as source:
            yield parquet.ParquetFile(source, buffer_size=_BUFFER_BYTES, pre_buffer=False)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        with path.open("rb") as raw:
            start = raw.read(32)
        why = " ".join(str(error).split())
        if start.startswith(b"version https://git-lfs"):
            why = "it is only a Git LFS pointer; run `git lfs pull`"
        elif start.startswith(b"PAR1") and "magic bytes" in why:
            why = "it is cut short, and Parquet keeps its layout at the end"
        raise InputError(f"cannot read {path} as Parquet: {why}") from None


def _leaves(field: pa.Field, above: tuple[str, ...]) -> list[tuple[tuple[str, ...], pa.DataType]]:
    path = (*above, field.name)
    if types.is_struct(field.type):
        return [leaf for child in field.type for leaf in _leaves(child, path)]
    return [(path, getattr(field.type, "storage_type", field.type))]


def _is_list(kind: pa.DataType) -> bool:
    return types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)


def _is_number(kind: pa.DataType) -> bool:
    tests = types.is_floating, types.is_integer, types.is_boolean, types.is_decimal, types.is_null
    return any(test(kind) for test in tests)


def _is_time(kind: pa.DataType) -> bool:
    return types.is_timestamp(kind) or types.is_duration(kind) or types.is_time(kind)


def _is_string(kind: pa.DataType) -> bool:
    return types.is_string(kind) or types.is_large_string(kind)


def _leaf(batch: pa.RecordBatch, path: tuple[str, ...]) -> pa.Array:
    array = batch.column(path[0])
    for name in path[1:]:
        array = array.flatten()[array.type.get_field_index(name)]
    return getattr(array, "storage", array)


def _flattened(array: pa.Array) -> pa.Array:
    while _is_list(array.type):
        kind, whole = array.type, not array.null_count and not array.offset
        fixed = whole and types.is_fixed_size_list(kind)  # its values need no sorting out
        array = array.values[: len(array) * kind.list_size] if fixed else array.flatten()
    return array


def _list_width(file: parquet.ParquetFile, path: tuple[str, ...]) -> int:
    for batch in file.iter_batches(_SAMPLE_ROWS, columns=[".".join(path)]):
        lists = _leaf(batch, path)
        if len(filled := np.flatnonzero(_lengths(lists))):
            return len(_flattened(lists.slice(filled[0], 1)))
    return 0


def _lengths(lists: pa.Array) -> np.ndarray:
    if types.is_fixed_size_list(lists.type):
        lengths = np.full(len(lists), lists.type.list_size)
    else:
        lengths = np.diff(lists.offsets.to_numpy())
    return lengths * lists.is_valid().to_numpy(False) if lists.null_count else lengths


def _values(path: Path, batch: pa.RecordBatch, field: Field) -> np.ndarray:
    """Return [rows, width]. A list that is null or empty is a row of missing values."""
    try:
        array = _leaf(batch, field.path)
        if not field.listed and types.is_floating(array.type):
            return array.to_numpy(zero_copy_only=False)[:, None]
        numbers = _numbers(_flattened(array))
    except KeyError:
        raise InputError(f"{path} needs exactly one column {field.name}") from None
    except ValueError as error:
        raise InputError(f"{path}, column {field.name}: a value {error}") from None
    if not (field.listed or _is_list(array.type)):
        return numbers[:, None]
    if types.is_fixed_size_list(array.type) and len(numbers) == len(array) * field.width:
        return numbers.reshape(len(array), field.width)
    lengths = _lengths(array) if _is_list(array.type) else np.ones(len(array))
    filled = np.count_nonzero(lengths)
    if len(numbers) != filled * field.width or lengths.sum() != filled * lengths.max(initial=0):
        raise InputError(f"{path}, column {field.name}: not every row has {field.width} values")
    if filled == len(array):
        return numbers.reshape(filled, field.width)
    values = np.full((len(array), field.width), np.nan)
    values[lengths > 0] = numbers.reshape(filled, field.width)
    return values


def _numbers(array: pa.Array) -> np.ndarray:
    kind = array.type
    if types.is_floating(kind) or types.is_integer(kind):
        return array.to_numpy(zero_copy_only=False)
    if _is_time(kind):
        return cells.seconds_of(array)
    if _is_string(kind):
        return cells.moments(array)
    return array.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _gathered(
    arrays: dict[Field, np.ndarray], runs: list[tuple[Field, list[int]]], rows: int, exact: bool
) -> np.ndarray:
    parts = [
        arrays[field] if indices == [*range(field.width)] else arrays[field][:, indices]
        for field, indices in runs
    ]
    if any(field.width > 1 for field, _ in runs):  # lists are stored a row at a time
        with np.errstate(over="ignore", invalid="ignore"):
            whole = parts[0] if len(parts) == 1 else np.hstack(parts)
            return whole.astype(np.float64 if exact else np.float32, copy=False)
    return stacked([part[:, 0] for part in parts], rows, exact)
