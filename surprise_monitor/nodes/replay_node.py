"""Play a bag's inputs to a monitor. They go out under `replayed/`, where no robot listens."""

from __future__ import annotations

import math
import time
from functools import partial
from pathlib import Path

from rosgraph_msgs.msg import Clock

from surprise_monitor.detector.model import Model
from surprise_monitor.errors import InputError
from surprise_monitor.nodes.shared.handshake import GIVE_UP_SECONDS, listeners, shake_hands
from surprise_monitor.nodes.shared.inputs import replayed
from surprise_monitor.nodes.shared.shell import Shell, message_class
from surprise_monitor.nodes.shared.step_topics import ChannelPublisher
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.recordings.topics.playback import Playback
from surprise_monitor.streams.channel_map import load_map

QUEUE = 1000
LONGEST_PAUSE = 2.0  # seconds; a hole in the bag is not sat out
LINGER_SECONDS = 0.3  # for the last messages to arrive, before their publishers go


class ReplayNode(Shell):
    """It waits for a listener, plays the bag once, and ends."""

    def __init__(self) -> None:
        super().__init__("replay")
        bag, model, map_path = (self.setting(name, "") for name in ("bag", "model", "map"))
        self._speed, namespace = self.setting("speed", 1.0), self.setting("bag_namespace", "")
        if not (bag and model and 0 < self._speed < math.inf):
            raise InputError("set `bag` and `model`, and a `speed` above 0")
        reading = ReadOptions(load_map(map_path) if map_path else None, namespace or None)
        playback = self._playback = Playback(Path(bag).expanduser(), Model.load(model), reading)
        for note in playback.notes:
            self.get_logger().warning(note)
        self._raw = {
            topic: self.create_publisher(message_class(type_name), replayed(topic), QUEUE)
            for topic, type_name in playback.types.items()
        }
        self._steps = {
            topic: ChannelPublisher(self, replayed(topic), names)
            for topic, names in playback.channels.items()
        }
        self._clock_topic = self.create_publisher(Clock, replayed("clock"), QUEUE)

    def spin(self) -> None:
        self._await_listeners()
        due, last, clock = time.monotonic(), math.inf, Clock()
        for topic, message, arrived in self._playback.messages():
            due += min(max(arrived - last, 0) / self._speed, LONGEST_PAUSE)
            time.sleep(max(due - time.monotonic(), 0))
            if arrived != last:
                clock.clock.sec, clock.clock.nanosec = divmod(round(arrived * 1e9), 10**9)
                self._clock_topic.publish(clock)
            if topic in self._steps:
                self._steps[topic].publish(round(message.stamp() * 1e9), message.values)
            else:
                self._raw[topic].publish(message)
            last = arrived
        time.sleep(LINGER_SECONDS)
        self.get_logger().info("the bag has ended")

    def _await_listeners(self) -> None:
        topics = [self.resolve_topic_name(replayed(topic)) for topic in self._steps | self._raw]
        self.spin_until(lambda: any(map(self.count_subscribers, topics)))
        until = partial(self.spin_until, deadline=time.monotonic() + GIVE_UP_SECONDS)
        until(lambda: all(listeners(self, topic) for topic in topics))
        shake_hands(self, {name for topic in topics for name in listeners(self, topic)}, until)
