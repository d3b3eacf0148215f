"""Spin a node on one thread, with a short path from its subscriptions to their callbacks.

rclpy's executor rebuilds its wait set in Python for every message, which costs more than scoring
does. Here subscriptions share one lasting wait set, used as `rclpy.wait_for_message` uses its own.
Timers and services still go through the executor, at each timer and at least every 0.1 s.
"""

from __future__ import annotations

import time
from contextlib import suppress
from typing import Any

from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node

_TASKS_AT_ONCE = 16
_LONGEST_WAIT = 100_000_000  # ns


def lean_spin(node: Node) -> None:
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while node.context.ok():
        with suppress(TimeoutException):
            # The executor also serves subscriptions, so under a flood it would never run dry.
            for _ in range(len(list(node.subscriptions)) + _TASKS_AT_ONCE):
                task = executor.wait_for_ready_callbacks(timeout_sec=0)[0]
                task()
                task.result()  # raises what the callback raised
        wait = min([_LONGEST_WAIT, *(timer.time_until_next_call() for timer in node.timers)])
        serve(list(node.subscriptions), node.context, time.monotonic_ns() + wait)


def serve(subscriptions: list[Any], context: Any, until: int) -> None:
    """Hand messages to their callbacks until that time of `time.monotonic_ns`."""
    if not subscriptions:
        time.sleep(max(until - time.monotonic_ns(), 0) * 1e-9)
        return
    wait_set = rclpy_implementation.WaitSet(len(subscriptions), 0, 0, 0, 0, 0, context.handle)
    takers = {s.handle.pointer: (s.handle, s.msg_type, s.raw, s.callback) for s in subscriptions}
    while (left := until - time.monotonic_ns()) > 0:
        wait_set.clear_entities()
        for subscription in subscriptions:
            wait_set.add_subscription(subscription.handle)
        wait_set.wait(left)
        # One from each in turn keeps the topics in step when messages have piled up.
        for pointer in wait_set.get_ready_entities("subscription"):
            handle, message_type, raw, callback = takers[pointer]
            if taken := handle.take_message(message_type, raw):
                callback(taken[0])
