"""What every kind of bag file offers, and the ordering of its chunks."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO

import lz4.frame
import zstandard

Message = tuple[int, str, bytes]  # nanoseconds at its arrival, topic, serialised data
MAX_RECORD_BYTES = 1 << 30  # a longer record is damage, and must not fill the memory
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
SECTOR = 512  # bytes; the least that a disk writes
_TIME = itemgetter(0)


@dataclass
class TopicInfo:
    """`encoding` is that of the definition: ros2msg, ros2idl or ros1msg."""

    type_name: str
    definition: str = ""
    encoding: str = "ros2msg"
    count: int = 0


class Storage(ABC):
    """One file. It is only ever read.

    Attributes:
        damage: What is wrong with the file, as far as it has been read.
    """

    def __init__(self, path: Path, readable: Callable[[], Path]) -> None:
        self.path, self._readable = path, readable
        self.topics: dict[str, TopicInfo] = {}
        self.start, self.end = math.inf, -math.inf
        self.damage: dict[str, None] = {}

    @abstractmethod
    def batches(self, topics: Collection[str]) -> Iterator[list[Message]]:
        """Yield these topics' messages in the order of their arrival."""

    def _tally(self, batches: Iterator[list[Message]]) -> None:
        """Count what a file with no index holds."""
        for batch in filter(None, batches):
            for _, topic, _ in batch:
                self.topics[topic].count += 1
            self.start = min(self.start, min(batch, key=_TIME)[0])
            self.end = max(self.end, max(batch, key=_TIME)[0])


def written_size(file: BinaryIO) -> int:
    """Leave out the sectors of zeros that a power cut can leave, which would pass for readings."""
    position, size = file.tell(), file.seek(0, 2)
    end, tail = size, b""
    while end and not tail:
        start = file.seek(max(end - (1 << 16), 0))
        tail, end = file.read(end - start).rstrip(b"\0"), start
    file.seek(position)
    return min(math.ceil((end + len(tail)) / SECTOR) * SECTOR, size)


def in_order(
    chunks: Sequence[tuple[int, int, int]], read: Callable[[int, int], list[Message]]
) -> Iterator[list[Message]]:
    """Merge chunks, each given as its first time, offset and size. They may overlap in time."""
    ordered = sorted(chunks)
    waiting: list[Message] = []
    for index, (_, offset, size) in enumerate(ordered, 1):
        waiting += read(offset, size)
        waiting.sort(key=_TIME)
        last = index == len(ordered)
        ready = len(waiting) if last else bisect_left(waiting, ordered[index][0], key=_TIME)
        yield waiting[:ready]
        del waiting[:ready]


def unpacked(compression: str, data: bytes) -> bytes:
    """Return as much as can be unpacked, for the data may be cut short."""
    if compression in ("", "none"):
        return data
    try:
        if compression == "zstd":
            return _up_to_limit(zstandard.ZstdDecompressor().read_to_iter(data))
        if compression == "lz4":
            return bytes(lz4.frame.LZ4FrameDecompressor().decompress(data, MAX_RECORD_BYTES))
        if compression == "bz2":
            import bz2

            return bz2.BZ2Decompressor().decompress(data, MAX_RECORD_BYTES)
    except (zstandard.ZstdError, RuntimeError, OSError):
        return b""
    raise ValueError(f"its compression, {compression!r}, is not zstd, lz4 or bz2")


def _up_to_limit(pieces: Iterator[bytes]) -> bytes:
    whole = bytearray()
    for piece in pieces:
        whole += piece
        if len(whole) > MAX_RECORD_BYTES:
            raise ValueError(f"a chunk unpacks to over {MAX_RECORD_BYTES >> 20} MB")
    return bytes(whole)
