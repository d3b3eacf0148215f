"""Record a robot's topics to a rosbag, with or without rosbag2 installed."""

from __future__ import annotations

import time
from functools import partial
from pathlib import Path

from surprise_monitor.detector.model import Model
from surprise_monitor.errors import InputError
from surprise_monitor.nodes.shared.shell import LISTEN, Shell, message_class
from surprise_monitor.recordings.bags.writer import BagWriter
from surprise_monitor.streams.channel_map import chosen_map

TOPICS = [
    *("disturbance", "observation", "action", "push", "fault"),
    *("surprise", "surprise_score", "alarm", "surprise_status", "/diagnostics"),
]


class RecordNode(Shell):
    """It also records the topics of the channel map, given as `map` or stored in `model`."""

    def __init__(self) -> None:
        super().__init__("recorder")
        topics = self.setting("topics", TOPICS)
        model, map_path = self.setting("model", ""), self.setting("map", "")
        if map_path or model:
            models_own = None if map_path else Model.load(model).channel_map
            topics = [*topics, *chosen_map(map_path, models_own).topics]
        self._awaited = list(dict.fromkeys(map(self.resolve_topic_name, topics)))
        path = self.setting("bag", "") or time.strftime("surprise_%Y_%m_%d-%H_%M_%S")
        self._bag = BagWriter(Path(path).expanduser())
        self.get_logger().info(f"recording to {path}")
        self.every(0.1, self._subscribe)

    def _subscribe(self) -> None:
        for topic in [topic for topic in self._awaited if self.count_publishers(topic)]:
            for type_name in self.published_types(topic)[:1]:
                self._awaited.remove(topic)
                try:
                    if type_name not in self._bag.types.types:
                        raise InputError(f"{type_name} is not a stock type; use `ros2 bag record`")
                    write = partial(self._write, topic, type_name)
                    self.create_subscription(
                        message_class(type_name), topic, write, LISTEN, raw=True
                    )
                except InputError as error:
                    self.get_logger().error(f"not recording {topic}: {error}")

    def _write(self, topic: str, type_name: str, data: bytes) -> None:
        self._bag.write(topic, type_name, time.time_ns(), data)

    def close(self) -> None:
        self._bag.close()
