"""Read a message's numbers in place, at offsets learned from one that has the same layout.

Decoding builds every name and sub-message anew each time, which is most of a bag's cost.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys.store import Typestore

from surprise_monitor.streams import fields

Read = Callable[[bytes], tuple[Sequence[str] | None, np.ndarray]]
MAX_BYTES = 1 << 16  # an image is not worth the walk
_FEW_NUMBERS = 4  # `struct` reads so few sooner than NumPy makes a view
_CODES = {
    **{"bool": "?", "byte": "b", "char": "B", "octet": "B", "float32": "f", "float64": "d"},
    **{f"int{8 << n}": code for n, code in enumerate("bhiq")},
    **{f"uint{8 << n}": code for n, code in enumerate("BHIQ")},
}


class MessageLayout:
    """Holds a twin of the message in which each number is its own offset.

    `fields.read` then names and orders the offsets exactly as it would the values.
    """

    def __init__(self, store: Typestore, type_name: str, data: bytes, ros1: bool) -> None:
        self._store, self._data, self._ros1 = store, data, ros1
        self._position = self._origin = 0 if ros1 else 4
        self._codes: dict[int, str] = {}
        self._fixed: list[tuple[bytes, int]] = [] if ros1 else [(b"\x00\x01", 0)]
        self._reads: dict[int, tuple[fields.Path | None, Read]] = {}
        self.twin = self._message(type_name)
        if not (len(data) - 4 < self._position <= len(data) and self.fits(data)):
            raise ValueError("the walk does not match the message")

    def fits(self, data: bytes) -> bool:
        """Say whether every text and every length is the same."""
        for fixed, at in self._fixed:
            if not data.startswith(fixed, at):
                return False
        return len(data) == len(self._data)

    def reader(self, path: fields.Path | None) -> Read:
        # A path may hold a slice, which has no hash before Python 3.12.
        if id(path) not in self._reads:
            self._reads[id(path)] = path, self._reader(path)
        return self._reads[id(path)][1]

    def _reader(self, path: fields.Path | None) -> Read:
        names, found = fields.read(self.twin, path)
        offsets = found.astype(int).tolist()
        form, end = "<", 0
        for offset in offsets:
            if offset > end:
                form += f"{offset - end}x"
            form += self._codes[offset]
            end = offset + struct.calcsize("<" + self._codes[offset])
        if len(offsets) > _FEW_NUMBERS and form.endswith((code := form[-1]) * len(offsets)):
            dtype, count, start = np.dtype(f"<{code}"), len(offsets), offsets[0]
            return lambda data: (names, np.frombuffer(data, dtype, count, start))
        unpack = struct.Struct(form).unpack_from
        return lambda data: (names, np.array(unpack(data), float))

    def _message(self, type_name: str) -> Any:
        kinds = self._store.fielddefs[type_name][1]
        return self._store.types[type_name](*[self._field(*kind) for _, kind in kinds])

    def _field(self, node: Nodetype, detail: Any) -> Any:
        if node == Nodetype.NAME:
            return self._message(detail)
        if node == Nodetype.BASE:
            if detail[0] != "string":
                return self._number(_CODES[detail[0]])
            text = self._keep(self._count()).decode()
            return text if self._ros1 else text[:-1]  # CDR ends in a 0
        item, count = detail[0], detail[1] if node == Nodetype.ARRAY else self._count()
        items = [self._field(*item) for _ in range(count)]
        return np.array(items) if item[0] == Nodetype.BASE and item[1][0] != "string" else items

    def _align(self, size: int) -> None:
        self._position += 0 if self._ros1 else -(self._position - self._origin) % size

    def _number(self, code: str) -> int:
        size = struct.calcsize("<" + code)
        self._align(size)
        self._codes[self._position], self._position = code, self._position + size
        return self._position - size

    def _count(self) -> int:
        self._align(4)
        count = int.from_bytes(self._keep(4), "little")
        if count > len(self._data):
            raise ValueError("a length runs past the message")
        return count

    def _keep(self, size: int) -> bytes:
        start, self._position = self._position, self._position + size
        kept = self._data[start : self._position]
        if self._fixed and self._fixed[-1][1] > 0:
            last, at = self._fixed[-1]
            between = range(at + len(last), start)
            # Padding of zeros joins two pieces. Other padding is not stable, and a number is not.
            if len(between) < 4 and not any(n in self._codes or self._data[n] for n in between):
                self._fixed[-1] = self._data[at : self._position], at
                return kept
        self._fixed.append((kept, start))
        return kept
