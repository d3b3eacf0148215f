"""Count down for a person who pushes a real robot, and mark the window."""

from __future__ import annotations

import math
import time

from std_msgs.msg import Bool

from surprise_monitor.nodes.shared.shell import Shell

COUNT_SECONDS = 3
WINDOW_SECONDS = 1.5


class Countdown:
    """It publishes only `disturbance`."""

    def __init__(self, node: Shell, window: float | None) -> None:
        self._logger, self._window = node.get_logger(), window or WINDOW_SECONDS
        self._publisher = node.create_publisher(Bool, "disturbance", 100)
        self._push_at, self._said = -math.inf, ""

    def begin(self) -> str:
        self._push_at = time.monotonic() + COUNT_SECONDS
        return f"get ready to push in {COUNT_SECONDS} s"

    def tick(self) -> None:
        left = self._push_at - time.monotonic()
        pushing = -self._window < left <= 0
        self._publisher.publish(Bool(data=pushing))
        word = "PUSH NOW" if pushing else str(math.ceil(left)) if left > 0 else "hands off"
        if word != self._said and self._push_at > -math.inf:
            self._logger.info(f"\a{word}")
            self._said = word
