"""Spin a node on one thread: messages first, by a short path, and chores in the gaps.

rclpy's executor rebuilds its wait set in Python for every message, which costs more than scoring
does. Here subscriptions share one lasting wait set, used as `rclpy.wait_for_message` uses its own.
All else still goes through the executor, at each timer and at least every 0.1 s.
"""

from __future__ import annotations

import time
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node

from surprise_monitor.monitoring.chores import Chores

_LONGEST_WAIT = 100_000_000  # ns
# Each topic has events that warn of a wrong QoS. The executor's time grows with the square of their
# number, so it is shown a few at a time.
_EVENTS_AT_ONCE = 32


def lean_spin(node: Node, chores: Chores | None = None, rest: float = 0.0) -> None:
    """With `rest`, an idle node sleeps that many seconds, so that many messages share one wake."""
    executor, chores = SingleThreadedExecutor(), Chores() if chores is None else chores
    executor.add_node(node)
    first_event = 0
    while node.context.ok():
        events = list(node.waitables)
        _execute(executor, node, events[first_event : first_event + _EVENTS_AT_ONCE])
        first_event += _EVENTS_AT_ONCE
        if first_event >= len(events):
            first_event = 0
        wait = min([_LONGEST_WAIT, *(timer.time_until_next_call() for timer in node.timers)])
        serve(node, time.monotonic_ns() + wait, chores, rest)


def _execute(executor: SingleThreadedExecutor, node: Node, events: list[Any]) -> None:
    """Run what is ready of these events, and of all else but the subscriptions."""
    others = {
        kind: list(getattr(node, kind)) for kind in ("timers", "services", "clients", "guards")
    }
    shown = [SimpleNamespace(subscriptions=[], waitables=events, **others)]
    with suppress(TimeoutException):
        while True:
            task = executor.wait_for_ready_callbacks(timeout_sec=0, nodes=shown)[0]
            task()
            task.result()  # raises what the callback raised


def serve(node: Node, until: int, chores: Chores, rest: float = 0.0) -> None:
    """Hand messages to their callbacks until that time of `time.monotonic_ns`, at least once."""
    subscriptions = list(node.subscriptions)
    room = max(len(subscriptions), 1)
    wait_set = rclpy_implementation.WaitSet(room, 0, 0, 0, 0, 0, node.context.handle)
    takers = {s.handle.pointer: (s.handle, s.msg_type, s.raw, s.callback) for s in subscriptions}
    while True:
        ready = _ready(
            wait_set, subscriptions, 0 if chores or rest else until - time.monotonic_ns()
        )
        # One from each in turn keeps the topics in step when messages have piled up.
        for pointer in ready:
            handle, message_type, raw, callback = takers[pointer]
            if taken := handle.take_message(message_type, raw):
                callback(taken[0])
        if chores:
            chores.take_turn(steps_wait=bool(ready))
            if subscriptions != list(node.subscriptions):  # a chore may change them
                return
        elif rest and not ready:
            time.sleep(rest)
        if time.monotonic_ns() >= until:
            return


def _ready(wait_set: Any, subscriptions: list[Any], nanoseconds: int) -> list[int]:
    nanoseconds = max(nanoseconds, 0)  # less would mean no limit
    if not subscriptions:
        time.sleep(nanoseconds * 1e-9)
        return []
    wait_set.clear_entities()
    for subscription in subscriptions:
        wait_set.add_subscription(subscription.handle)
    wait_set.wait(nanoseconds)
    return list(wait_set.get_ready_entities("subscription"))
