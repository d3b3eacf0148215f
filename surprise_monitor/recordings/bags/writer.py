"""Write serialised ROS 2 messages to a new rosbag2 folder, so that a power cut loses little."""

from __future__ import annotations

import os
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path
from queue import Queue
from typing import Any

import yaml
from mcap.writer import CompressionType, Writer
from rosbags.typesys import Stores, get_typestore

from surprise_monitor.errors import InputError
from surprise_monitor.files import sync_folder, write_text

SYNC_SECONDS = 0.5  # with the time that a disk takes to sync, under a second is at risk
MOST_WAITING = 100_000  # messages; past this, a stalled disk holds up `write`


class BagWriter:
    """`write` only queues. A thread of its own ends a chunk and syncs it, twice a second.

    The file can be read after each sync. `close` adds the index and metadata.yaml.
    """

    def __init__(self, path: Path) -> None:
        if path.exists():
            raise InputError(f"{path} exists already; a bag is never overwritten")
        self.types = get_typestore(Stores.ROS2_JAZZY)
        path.mkdir(parents=True)
        self._path = path / f"{path.name}.mcap"
        self._file = self._path.open("xb")
        self._writer = Writer(self._file, compression=CompressionType.NONE)
        self._writer.start("ros2")
        self._sync()
        for folder in (path, path.parent):
            sync_folder(folder)
        self._schemas: dict[str, int] = {}
        self._channels: dict[tuple[str, str], int] = {}
        self._counts: Counter[tuple[str, str]] = Counter()
        self._first, self._last = 2**63 - 1, 0
        self._waiting: Queue[tuple[str, str, int, bytes]] = Queue(MOST_WAITING)
        self._closing, self._problem = threading.Event(), ""
        self._thread = threading.Thread(target=self._work, name="bag writer", daemon=True)
        self._thread.start()

    def write(self, topic: str, type_name: str, nanoseconds: int, data: bytes) -> None:
        self._check()
        self._waiting.put((topic, type_name, nanoseconds, bytes(data)))

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._save_waiting()
        try:
            self._check()
            self._writer.finish()
            self._sync()
        finally:
            with suppress(OSError):  # it would only repeat the failure above
                self._file.close()
        information = {"rosbag2_bagfile_information": self._metadata()}
        write_text(self._path.with_name("metadata.yaml"), yaml.safe_dump(information))

    def _check(self) -> None:
        if self._problem:
            raise OSError(f"cannot write {self._path}: {self._problem}. What it holds can be read")

    def _work(self) -> None:
        while not self._closing.wait(SYNC_SECONDS):
            self._save_waiting()

    def _save_waiting(self) -> None:
        messages = [self._waiting.get() for _ in range(self._waiting.qsize())]
        if messages and not self._problem:
            try:
                for message in messages:
                    self._add(*message)
                self._sync()
            except OSError as error:
                self._problem = error.strerror or str(error)

    def _add(self, topic: str, type_name: str, nanoseconds: int, data: bytes) -> None:
        key = topic, type_name
        if type_name not in self._schemas:
            text = self.types.generate_msgdef(type_name, ros_version=2)[0].encode()
            self._schemas[type_name] = self._writer.register_schema(type_name, "ros2msg", text)
        if key not in self._channels:
            self._channels[key] = self._writer.register_channel(
                topic, "cdr", self._schemas[type_name], {"offered_qos_profiles": ""}
            )
        self._writer.add_message(self._channels[key], nanoseconds, data, nanoseconds)
        self._counts[key] += 1
        self._first, self._last = min(self._first, nanoseconds), max(self._last, nanoseconds)

    def _sync(self) -> None:
        self._writer.flush()
        os.fsync(self._file.fileno())

    def _metadata(self) -> dict[str, Any]:
        """Return rosbag2's metadata, in its version 8."""

        def extent() -> dict[str, Any]:  # built anew for each use, or YAML would write an alias
            return {
                "starting_time": {"nanoseconds_since_epoch": self._first},
                "duration": {"nanoseconds": max(self._last - self._first, 0)},
                "message_count": self._counts.total(),
            }

        topics = [
            {
                "message_count": count,
                "topic_metadata": {
                    "name": topic,
                    "type": type_name,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": "",
                    "type_description_hash": self.types.hash_rihs01(type_name),
                },
            }
            for (topic, type_name), count in self._counts.items()
        ]
        return extent() | {
            "version": 8,
            "storage_identifier": "mcap",
            "relative_file_paths": [self._path.name],
            "files": [extent() | {"path": self._path.name}],
            "topics_with_message_count": topics,
            "compression_format": "",
            "compression_mode": "",
            "custom_data": None,
            "ros_distro": os.getenv("ROS_DISTRO", ""),
        }
