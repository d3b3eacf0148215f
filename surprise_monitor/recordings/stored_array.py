"""An array in an npz file that is read a block of rows at a time."""

from __future__ import annotations

import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from surprise_monitor.files import reading_npz


class StoredArray:
    def __init__(self, path: Path, key: str) -> None:
        self._path, self._key = path, key
        with self._opened():
            self.ndim, self.size = len(self.shape), math.prod(self.shape)

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        with reading_npz(self._path, "data file"), zipfile.ZipFile(self._path) as archive:
            member = archive.getinfo(f"{self._key}.npy")
            with archive.open(member) as file:
                old = npy.read_magic(file) == (1, 0)
                header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
                self.shape, self._by_column, self.dtype = header(file)
                if self.dtype.hasobject:
                    raise ValueError(f"{self._key} holds objects, and allow_pickle is never set")
                if not 0 <= math.prod(self.shape) * self.dtype.itemsize <= member.file_size:
                    raise ValueError(f"{self._key} is shorter than its shape, {self.shape}")
                yield file

    def blocks(self, rows: int) -> Iterator[np.ndarray]:
        with self._opened() as file:
            if self._by_column:  # such as a transposed array, whose rows are not stored whole
                whole = np.frombuffer(file.read(), self.dtype, self.size).reshape(
                    self.shape, order="F"
                )
                yield from (whole[start : start + rows] for start in range(0, len(whole), rows))
                return
            for start in range(0, self.shape[0], rows):
                block = np.empty((min(rows, self.shape[0] - start), *self.shape[1:]), self.dtype)
                if file.readinto(block.reshape(-1).view("u1")) != block.nbytes:  # type: ignore[attr-defined]
                    raise ValueError(f"{self._key} is cut short")
                yield block
