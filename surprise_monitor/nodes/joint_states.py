"""Decode a stream of JointStates without building the same list of names fifty times a second."""

from __future__ import annotations

import struct
from types import SimpleNamespace
from typing import Any

import numpy as np
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState

_LITTLE_ENDIAN_CDR = b"\x00\x01"
_STAMP = struct.Struct("<4xiI")
_NO_VELOCITY_OR_EFFORT = bytes(8)


class JointStateDecoder:
    """rclpy decodes any message that differs from the last in more than its stamp and positions."""

    def __init__(self) -> None:
        self._known: Any = None
        self._between, self._start, self._end = b"", 0, 0

    def __call__(self, data: bytes) -> Any:
        known = self._known
        if (
            known is not None
            and data.startswith(_LITTLE_ENDIAN_CDR)
            and data.startswith(self._between, _STAMP.size)
            and data.startswith(_NO_VELOCITY_OR_EFFORT, self._end)
        ):
            sec, nanosec = _STAMP.unpack_from(data)
            return SimpleNamespace(
                header=SimpleNamespace(stamp=SimpleNamespace(sec=sec, nanosec=nanosec)),
                name=known.name,
                position=np.frombuffer(data, "<f8", len(known.position), self._start),
                velocity=np.zeros(0),
                effort=np.zeros(0),
            )
        message = deserialize_message(data, JointState)
        self._known = message if message.position else None
        self._start = positions_offset(message)
        self._end = self._start + 8 * len(message.position)
        self._between = data[_STAMP.size : self._start]
        return message


def positions_offset(message: JointState) -> int:
    """In CDR a string is a count, its bytes and a 0. Values are aligned after a 4-byte header."""
    texts = (message.header.frame_id, *message.name)
    strings = sum(4 + (len(text.encode()) + 4) // 4 * 4 for text in texts)
    stamp_and_counts = 8 + 4 + 4
    return 4 + (strings + stamp_and_counts + 7) // 8 * 8
