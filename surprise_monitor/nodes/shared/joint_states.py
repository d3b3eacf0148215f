"""Decode a stream of JointStates without building the same list of names fifty times a second."""

from __future__ import annotations

import struct
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState

from surprise_monitor.streams import fields
from surprise_monitor.streams.publishers import MOST_PUBLISHERS, Joints, joints_in

LITTLE_ENDIAN_CDR = b"\x00\x01"
_STAMP = struct.Struct("<4xiI")
_MOST_LAYOUTS = 8  # a topic has few publishers, and each message is tried against all
_DOUBLE = np.dtype("<f8")


class _Layout:
    """Where the numbers are in messages with the same frame, names and lengths as one."""

    def __init__(self, message: JointState, data: bytes) -> None:
        self.names, self._size, at = message.name or None, len(data), positions_offset(message)
        self.arrays: dict[Any, tuple[int, int]] = {}
        self._fixed = [(data[_STAMP.size : at], _STAMP.size)]
        for field in fields.JOINT_STATE_FIELDS:
            count = len(getattr(message, field))
            if self.arrays:
                self._fixed.append((data[at : at + 4], at))
                at += 4
                at += (4 - at) % 8 if count else 0  # an empty array is not aligned
            self.arrays[field] = count, at
            at += 8 * count

    def fits(self, data: bytes) -> bool:
        for fixed, at in self._fixed:
            if not data.startswith(fixed, at):
                return False
        return len(data) == self._size


class _Undecoded(fields.Packed):
    __slots__ = ("_data", "_layout")

    def __init__(self, layout: _Layout, data: bytes) -> None:
        self._layout, self._data = layout, data

    def stamp(self) -> float:
        sec, nanosec = _STAMP.unpack_from(self._data)
        return sec + nanosec * 1e-9

    def read(self, path: fields.Path | None) -> tuple[Sequence[str] | None, np.ndarray]:
        field, *parts = path or ("position",)
        if parts or field not in self._layout.arrays:
            return fields.read(self.decoded(), path)
        return self._layout.names, np.frombuffer(self._data, _DOUBLE, *self._layout.arrays[field])

    def decoded(self) -> JointState:
        return deserialize_message(self._data, JointState)


class JointStateDecoder:
    """rclpy decodes any message that differs from those before in more than its numbers.

    Attributes:
        joint_sets: Each set of joints that has come in one message.
    """

    def __init__(self) -> None:
        self._layouts: deque[_Layout] = deque(maxlen=_MOST_LAYOUTS)
        self.joint_sets: set[Joints] = set()

    def __call__(self, data: bytes) -> Any:
        if little_endian := data.startswith(LITTLE_ENDIAN_CDR):
            for layout in self._layouts:
                if layout.fits(data):
                    return _Undecoded(layout, data)
        message = deserialize_message(data, JointState)
        if little_endian and message.position:
            self._layouts.appendleft(_Layout(message, data))
        if len(self.joint_sets) < MOST_PUBLISHERS:
            self.joint_sets.add(joints_in(message.name))
        return message


def positions_offset(message: JointState) -> int:
    """In CDR a string is a count, its bytes and a 0. Values are aligned after a 4-byte header."""
    texts = (message.header.frame_id, *message.name)
    strings = sum(4 + (len(text.encode()) + 4) // 4 * 4 for text in texts)
    stamp_and_counts = 8 + 4 + 4
    return 4 + (strings + stamp_and_counts + 7) // 8 * 8
