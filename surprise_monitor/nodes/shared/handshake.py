"""Wait until another node has discovered this one's publishers, subscriptions and clients.

Each side of a DDS connection learns of the other separately. Until both have, a best-effort message
or a service's reply is lost, although the side that is ahead already counts a match. But a process
announces its endpoints reliably and in order, so one that answers a new client knows all the older
ones.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable

from rcl_interfaces.srv import GetParameterTypes
from rclpy.node import Node

from surprise_monitor.streams.names import as_prefix

ASK_AGAIN_SECONDS = 0.5  # a server gives up a reply that it cannot address within 0.1 s
GIVE_UP_SECONDS = 10.0  # on a listener that may have no parameter services, and so never answers
UNNAMED = "_NODE_NAME_UNKNOWN_"  # an endpoint is discovered before its node's name is

# Spins the node until a condition holds.
Until = Callable[[Callable[[], bool]], None]


def listeners(node: Node, topic: str) -> set[str]:
    """Return the full names of the nodes that subscribe to a topic."""
    return {
        as_prefix(info.node_namespace) + info.node_name
        for info in node.get_subscriptions_info_by_topic(node.resolve_topic_name(topic))
        if info.node_name != UNNAMED
    }


def shake_hands(node: Node, others: Iterable[str], until: Until) -> None:
    for other in others:
        _ask_until_answered(node, other, until)


def _ask_until_answered(node: Node, other: str, until: Until) -> None:
    client = node.create_client(GetParameterTypes, f"{other}/get_parameter_types")
    answers, asked = [], -math.inf

    def answered() -> bool:
        nonlocal asked
        if time.monotonic() - asked > ASK_AGAIN_SECONDS and client.service_is_ready():
            answers.append(client.call_async(GetParameterTypes.Request()))
            asked = time.monotonic()
        return any(answer.done() for answer in answers)

    until(answered)
    node.destroy_client(client)
