"""Decode a stream of JointStates without building the same list of names fifty times a second."""

from __future__ import annotations

import struct
from collections import deque
from types import SimpleNamespace
from typing import Any

import numpy as np
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState

from surprise_monitor.streams.publishers import MOST_PUBLISHERS, Joints, joints_in

_LITTLE_ENDIAN_CDR = b"\x00\x01"
_STAMP = struct.Struct("<4xiI")
_MOST_LAYOUTS = 8
_NONE = np.zeros(0)


class _Layout:
    """Where the numbers are in messages with the same frame, names and lengths as one."""

    def __init__(self, message: JointState, data: bytes) -> None:
        self._names, self._size, at = message.name, len(data), positions_offset(message)
        self._arrays: list[tuple[int, int]] = []
        self._fixed = [(data[_STAMP.size : at], _STAMP.size)]
        for values in (message.position, message.velocity, message.effort):
            if self._arrays:
                self._fixed.append((data[at : at + 4], at))
                at += 4
                at += (4 - at) % 8 if values else 0  # an empty array is not aligned
            self._arrays.append((len(values), at))
            at += 8 * len(values)

    def fits(self, data: bytes) -> bool:
        for fixed, at in self._fixed:
            if not data.startswith(fixed, at):
                return False
        return len(data) == self._size

    def read(self, data: bytes) -> Any:
        sec, nanosec = _STAMP.unpack_from(data)
        position, velocity, effort = (
            np.frombuffer(data, "<f8", count, at) if count else _NONE for count, at in self._arrays
        )
        return SimpleNamespace(
            header=SimpleNamespace(stamp=SimpleNamespace(sec=sec, nanosec=nanosec)),
            name=self._names,
            position=position,
            velocity=velocity,
            effort=effort,
        )


class JointStateDecoder:
    """rclpy decodes any message that differs from those before in more than its numbers.

    Attributes:
        joint_sets: Each set of joints that has come in one message.
    """

    def __init__(self) -> None:
        self._layouts: deque[_Layout] = deque(maxlen=_MOST_LAYOUTS)
        self.joint_sets: set[Joints] = set()

    def __call__(self, data: bytes) -> Any:
        if little_endian := data.startswith(_LITTLE_ENDIAN_CDR):
            for layout in self._layouts:
                if layout.fits(data):
                    return layout.read(data)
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
