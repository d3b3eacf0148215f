"""The monitor's subscriptions, which follow whatever type is published on each topic."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from rclpy.exceptions import InvalidTopicNameException

from surprise_monitor.errors import InputError
from surprise_monitor.nodes.shared.joint_states import JointStateDecoder
from surprise_monitor.nodes.shared.shell import LISTEN, Shell, message_class
from surprise_monitor.streams.channel_map import STANDARD_MAP

USUAL_TYPE = "sensor_msgs/msg/JointState"


def replayed(topic: str) -> str:
    return f"replayed/{topic.lstrip('/')}"


class Inputs:
    def __init__(
        self,
        node: Shell,
        topics: Iterable[str],
        exclusive: Iterable[str],
        callback: Callable[[str, Any], None],
        rename: Callable[[str], str] = str,
    ) -> None:
        """`exclusive` topics may have only one publisher, or one for each set of joints."""
        self._node, self._exclusive, self._callback = node, set(exclusive), callback
        try:
            self._resolved = {topic: node.resolve_topic_name(rename(topic)) for topic in topics}
        except (InvalidTopicNameException, RuntimeError) as error:
            raise InputError(f"the channel map has an invalid topic name: {error}") from None
        self._subscriptions: dict[str, tuple[str, Any]] = {}
        self._seen: dict[str, tuple[tuple[int, int], str]] = {}
        self._decoders: dict[str, JointStateDecoder] = {}

    def expect_usual_type(self) -> None:
        """Subscribe before a publisher appears, so that its first messages are not lost."""
        for topic in self._resolved:
            self._subscribe(topic, USUAL_TYPE)

    def close(self) -> None:
        for _, subscription in self._subscriptions.values():
            self._node.destroy_subscription(subscription)

    def survey(self, thorough: bool) -> str:
        """Follow the graph, and return what is wrong with it, if anything.

        Counting publishers is cheap and listing them is not, so they are listed only when their
        number changes, or when `thorough`.
        """
        for topic, name in self._resolved.items():
            counts = self._node.count_publishers(name), self._joint_sets(topic)
            if thorough or counts != self._seen.get(topic, ((0, 1), ""))[0]:
                self._seen[topic] = counts, self._examine(topic, name)
        return next((problem for _, problem in self._seen.values() if problem), "")

    def _joint_sets(self, topic: str) -> int:
        standard = topic in STANDARD_MAP.topics or topic not in self._decoders
        return 1 if standard else max(len(self._decoders[topic].joint_sets), 1)

    def _examine(self, topic: str, name: str) -> str:
        types = self._node.published_types(name)
        if types and self._subscriptions.get(topic, ("",))[0] not in types:
            try:
                self._subscribe(topic, types[0])
            except InputError as error:
                return f"{name}: {error}"
        if len(types) <= (sets := self._joint_sets(topic)) or topic not in self._exclusive:
            return ""
        if topic in STANDARD_MAP.topics or set(types) != {USUAL_TYPE}:
            return f"{len(types)} publishers on {name}; one robot's steps need exactly one"
        return f"{len(types)} publishers on {name}, but only {sets} with joints of their own"

    def _subscribe(self, topic: str, type_name: str) -> None:
        message = message_class(type_name)
        if topic in self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.pop(topic)[1])
        raw, decode = type_name == USUAL_TYPE, JointStateDecoder()
        self._decoders[topic] = decode

        def deliver(received: Any) -> None:
            self._callback(topic, decode(received) if raw else received)

        subscription = self._node.create_subscription(
            message, self._resolved[topic], deliver, LISTEN, raw=raw
        )
        self._subscriptions[topic] = type_name, subscription
