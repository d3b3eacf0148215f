"""A ROS 1 bag, read in sequence. It needs no index, so one cut short opens too."""

from __future__ import annotations

import struct
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np
from rosbags.rosbag1.reader import Header, ReaderError, RecordType
from rosbags.typesys.msg import normalize_msgtype

from surprise_monitor.recordings.bags.storage import (
    MAX_RECORD_BYTES,
    Message,
    Storage,
    TopicInfo,
    in_order,
    unpacked,
    written_size,
)

MAGIC = b"#ROSBAG V2.0\n"
_LENGTH, _TIME = struct.Struct("<I"), struct.Struct("<II")
_IS_MESSAGE = b"\4\0\0\0op=\2"


def _head(file: BinaryIO) -> tuple[Header, int] | None:
    """Return the next record's header and the length of its data, if that much is whole."""
    try:
        header = Header.read(file)
        header.get_uint8("op")
        return header, _LENGTH.unpack(file.read(4))[0]
    except (ReaderError, struct.error, UnicodeDecodeError):
        return None


class Ros1File(Storage):
    def __init__(self, path: Path, readable: Callable[[], Path]) -> None:
        super().__init__(path, readable)
        self._connections: dict[int, str] = {}
        self._chunks: list[tuple[int, int, int]] = []
        with readable().open("rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise ValueError("it does not start as a ROS 1 bag does")
            counts = self._scan(file, written_size(file))
            if counts and counts.keys() <= self._connections.keys():
                for connection, count in counts.items():
                    self.topics[self._connections[connection]].count += count
            elif self._chunks:
                self.damage["is cut short"] = None
                everything = self._connections
                self._tally(self._read(file, *chunk[1:], everything) for chunk in self._chunks)

    def batches(self, topics: Collection[str]) -> Iterator[list[Message]]:
        wanted = {number: topic for number, topic in self._connections.items() if topic in topics}
        with self._readable().open("rb") as file:
            yield from in_order(self._chunks, lambda at, size: self._read(file, at, size, wanted))

    def _scan(self, file: BinaryIO, file_size: int) -> Counter[int]:
        counts: Counter[int] = Counter()
        offset, indexed = file.tell(), False
        while record := _head(file):
            header, length = record
            kind, start = header.get_uint8("op"), file.tell()
            if kind == RecordType.CHUNK:
                # The length of the chunk that was being written is still 0.
                length = min(length or file_size, file_size - start, MAX_RECORD_BYTES)
                self._chunks.append((max(int(self.end), 0) if counts else 0, offset, length))
                indexed = False
            elif start + length > file_size:
                break
            elif kind == RecordType.CONNECTION:
                self._connect(header, file.read(length))
            elif kind == RecordType.IDXDATA and length and self._chunks:
                entries = np.frombuffer(file.read(length), "<u4").reshape(-1, 3).astype(np.int64)
                times = entries[:, 0] * 10**9 + entries[:, 1]
                first = min(int(times.min()), self._chunks[-1][0]) if indexed else int(times.min())
                self._chunks[-1], indexed = (first, *self._chunks[-1][1:]), True
                self.start, self.end = min(self.start, first), max(self.end, int(times.max()))
                counts[header.get_uint32("conn")] += len(times)
            offset = file.seek(start + length)
        return counts

    def _connect(self, header: Header, data: bytes) -> None:
        fields = Header.read(BytesIO(_LENGTH.pack(len(data)) + data))
        topic = "/" + header.get_string("topic").lstrip("/")
        name, definition = (fields.get_string(key) for key in ("type", "message_definition"))
        self.topics.setdefault(topic, TopicInfo(normalize_msgtype(name), definition, "ros1msg"))
        self._connections[header.get_uint32("conn")] = topic

    def _read(
        self, file: BinaryIO, offset: int, size: int, wanted: dict[int, str]
    ) -> list[Message]:
        file.seek(offset)
        compression = Header.read(file).get_string("compression")
        data = unpacked(compression, file.read(4 + size)[4:])
        if not data:
            self.damage["has a damaged chunk, which is left out"] = None
        messages, stream, position = [], BytesIO(data), 0
        while position + 8 <= len(data):
            start = position + 8 + _LENGTH.unpack_from(data, position)[0]
            end = start + _LENGTH.unpack_from(data, start - 4)[0] if start <= len(data) else start
            if end > len(data):
                break
            if data.find(_IS_MESSAGE, position, start) > 0:
                # A field's length comes before its name, so these cannot match another's value.
                (number,) = _LENGTH.unpack_from(data, data.index(b"\t\0\0\0conn=", position) + 9)
                if number in wanted:
                    time = _TIME.unpack_from(data, data.index(b"\r\0\0\0time=", position) + 9)
                    messages.append((time[0] * 10**9 + time[1], wanted[number], data[start:end]))
            elif stream.seek(position) >= 0 and (record := _head(stream)):
                if record[0].get_uint8("op") == RecordType.CONNECTION:
                    self._connect(record[0], data[start:end])
            else:
                break
            position = end
        return messages
