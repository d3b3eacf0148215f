"""An mcap file. It needs no summary and no ending, so one cut short gives every whole message."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Callable, Collection, Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Schema, Statistics
from mcap.writer import MCAP0_MAGIC

from surprise_monitor.recordings.bags.storage import (
    MAX_RECORD_BYTES,
    Message,
    Storage,
    TopicInfo,
    in_order,
    unpacked,
    written_size,
)

_RECORD = struct.Struct("<BQ")
_MESSAGE = struct.Struct("<BQH4xQ8x")  # a record's head, its channel and its log time
_CHUNK = struct.Struct("<9xQ8xQII")  # first time, unpacked size, CRC, length of the compression
_LOOSE_BYTES = 1 << 20  # messages outside any chunk are read this many bytes at a time


class McapFile(Storage):
    def __init__(self, path: Path, readable: Callable[[], Path]) -> None:
        super().__init__(path, readable)
        self._schemas: dict[int, Schema] = {}
        self._channels: dict[int, str] = {}
        self._chunks: list[tuple[int, int, int]] = []
        self._statistics: Statistics | None = None
        with readable().open("rb") as file:
            if file.read(len(MCAP0_MAGIC)) != MCAP0_MAGIC:
                raise ValueError("it does not start as an mcap file does")
            self._scan(file, written_size(file))
            counts = self._statistics.channel_message_counts if self._statistics else {}
            if self._statistics and counts and counts.keys() <= self._channels.keys():
                self.start = self._statistics.message_start_time
                self.end = self._statistics.message_end_time
                for channel, count in counts.items():
                    self.topics[self._channels[channel]].count += count
            else:
                self._tally(self._read(file, *chunk[1:], self._channels) for chunk in self._chunks)

    def batches(self, topics: Collection[str]) -> Iterator[list[Message]]:
        wanted = {channel: topic for channel, topic in self._channels.items() if topic in topics}
        with self._readable().open("rb") as file:
            yield from in_order(self._chunks, lambda at, size: self._read(file, at, size, wanted))

    def _scan(self, file: BinaryIO, file_size: int) -> None:
        """Walk the records' heads, and note where the messages are."""
        offset, loose = file.tell(), False
        while len(head := file.read(_CHUNK.size)) >= _RECORD.size and head[0]:
            opcode, length = _RECORD.unpack_from(head)
            size = min(_RECORD.size + length, file_size - offset)
            if opcode == Opcode.FOOTER:
                return
            if size > MAX_RECORD_BYTES:
                break
            if opcode == Opcode.CHUNK and len(head) == _CHUNK.size:
                self._chunks.append((_CHUNK.unpack(head)[0], offset, size))
            elif opcode == Opcode.MESSAGE and len(head) >= _MESSAGE.size:
                time = _MESSAGE.unpack_from(head)[3]
                join = loose and self._chunks[-1][2] < _LOOSE_BYTES
                first, start, before = self._chunks.pop() if join else (time, offset, 0)
                self._chunks.append((min(first, time), start, before + size))
            elif opcode in (Opcode.SCHEMA, Opcode.CHANNEL, Opcode.STATISTICS):
                file.seek(offset + _RECORD.size)
                self._define(opcode, file.read(size - _RECORD.size), length)
            loose, offset = opcode == Opcode.MESSAGE, file.seek(offset + size)
        self.damage["is cut short"] = None

    def _define(self, opcode: int, body: bytes, length: int) -> None:
        if len(body) < length:
            return
        stream = ReadDataStream(BytesIO(body))
        try:
            if opcode == Opcode.STATISTICS:
                self._statistics = Statistics.read(stream)
            elif opcode == Opcode.SCHEMA:
                schema = Schema.read(stream)
                self._schemas[schema.id] = schema
            elif opcode == Opcode.CHANNEL:
                channel = Channel.read(stream)
                schema = self._schemas.get(channel.schema_id) or Schema(0, b"", "", "unknown")
                info = TopicInfo(schema.name, schema.data.decode(), schema.encoding)
                self.topics.setdefault(channel.topic, info)
                self._channels[channel.id] = channel.topic
        except (McapError, struct.error, UnicodeDecodeError):
            self.damage["has a damaged definition"] = None

    def _read(
        self, file: BinaryIO, offset: int, size: int, wanted: dict[int, str]
    ) -> list[Message]:
        file.seek(offset)
        data = file.read(size)
        if data[0] == Opcode.CHUNK:
            _, expected, crc, named = _CHUNK.unpack_from(data)
            complete = _RECORD.size + _RECORD.unpack_from(data)[1] == size
            compression = data[_CHUNK.size : _CHUNK.size + named].decode(errors="replace")
            data = unpacked(compression, data[_CHUNK.size + named + 8 :])
            if complete and (len(data) != expected or (crc and crc != zlib.crc32(data))):
                self.damage["has a damaged chunk, which is left out"] = None
                return []
        return self._messages(data, wanted)

    def _messages(self, data: bytes, wanted: dict[int, str]) -> list[Message]:
        # The library's own loop builds an object for each message, and takes five times as long.
        messages, position, size = [], 0, len(data)
        head, head_size, is_message = _MESSAGE.unpack_from, _MESSAGE.size, Opcode.MESSAGE.value
        while position + head_size <= size:
            opcode, length, channel, time = head(data, position)
            end = position + 9 + length
            if end > size or not opcode:
                break
            if opcode != is_message:
                self._define(opcode, data[position + 9 : end], length)
            elif channel in wanted:
                messages.append((time, wanted[channel], data[position + head_size : end]))
            position = end
        return messages
