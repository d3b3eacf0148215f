"""Write serialised ROS 2 messages to a new rosbag2 folder."""

from __future__ import annotations

from pathlib import Path

from rosbags.interfaces import Connection
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from surprise_monitor.errors import InputError


class BagWriter:
    def __init__(self, path: Path) -> None:
        if path.exists():
            raise InputError(f"{path} exists already; a bag is never overwritten")
        self.types = get_typestore(Stores.ROS2_JAZZY)
        self._writer = Writer(path, version=8, storage_plugin=StoragePlugin.MCAP)
        self._writer.open()
        self._connections: dict[tuple[str, str], Connection] = {}

    def write(self, topic: str, type_name: str, nanoseconds: int, data: bytes) -> None:
        key = topic, type_name
        if key not in self._connections:
            self._connections[key] = self._writer.add_connection(*key, typestore=self.types)
        self._writer.write(self._connections[key], nanoseconds, data)

    def close(self) -> None:
        self._writer.close()
