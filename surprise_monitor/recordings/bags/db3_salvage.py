"""Copy the messages of a damaged SQLite bag into a new one.

SQLite reaches rows through branch pages, which it writes after the rows, so a cut can hide them
all. This reads each leaf page by itself, as sqlite.org/fileformat.html describes.
"""

from __future__ import annotations

import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO

TABLE_LEAF = 13
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}


def salvage(damaged: Path, new: Path) -> None:
    with damaged.open("rb") as file, closing(sqlite3.connect(new)) as database, database:
        database.execute("CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data)")
        database.executemany("INSERT OR IGNORE INTO messages VALUES (?, ?, ?, ?)", _rows(file))
        database.execute("CREATE INDEX timestamp_idx ON messages(timestamp)")


def _rows(file: BinaryIO) -> Iterator[tuple[int, int, int, bytes]]:
    (size,) = struct.unpack_from(">H", file.read(18), 16)
    size, number = 65536 if size == 1 else size, 2
    while page := _page(file, number, size):
        number += 1
        if page[0] != TABLE_LEAF:
            continue
        for cell in range(min(int.from_bytes(page[3:5], "big"), size // 2)):
            with suppress(LookupError, ValueError, struct.error):  # cut, or another table's row
                yield _message(file, page, struct.unpack_from(">H", page, 8 + 2 * cell)[0], size)


def _page(file: BinaryIO, number: int, size: int) -> bytes:
    file.seek((number - 1) * size)
    return file.read(size)


def _varint(data: bytes, position: int) -> tuple[int, int]:
    value = 0
    for at in range(position, position + 8):
        value = value << 7 | data[at] & 0x7F
        if data[at] < 0x80:
            return value, at + 1
    raise ValueError("no bag has a number so large")


def _payload(file: BinaryIO, page: bytes, position: int, length: int, size: int) -> bytes:
    most, least = size - 35, (size - 12) * 32 // 255 - 23
    spill = least + (length - least) % (size - 4)
    local = length if length <= most else spill if spill <= most else least
    payload, link = bytearray(page[position : position + local]), page[position + local :][:4]
    seen = set()
    while len(payload) < length and len(link) == 4 and any(link) and link not in seen:
        seen.add(link)
        overflow = _page(file, int.from_bytes(link, "big"), size)
        link, payload = overflow[:4], payload + overflow[4:]
    if len(payload) < length:
        raise ValueError("the row is cut")
    return bytes(payload[:length])


def _message(file: BinaryIO, page: bytes, position: int, size: int) -> tuple[int, int, int, bytes]:
    length, position = _varint(page, position)
    row, position = _varint(page, position)
    payload = _payload(file, page, position, length, size)
    body, position = _varint(payload, 0)
    kinds = []
    while position < body:
        kind, position = _varint(payload, position)
        kinds.append(kind)
    null, *integers, blob = kinds
    values = []
    for kind in integers:
        field = payload[body : (body := body + _INTEGER_BYTES[kind])]
        values.append(int.from_bytes(field, "big", signed=True) + (kind == 9))
    topic, time = values
    if null or blob != 12 + 2 * (length - body):
        raise ValueError("the row is no message")
    return row, topic, time, payload[body:]
