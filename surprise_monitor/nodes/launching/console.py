"""Show a monitor's topics live in a terminal, and keep them for a plot."""

from __future__ import annotations

import math
import sys
import time
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from std_msgs.msg import Bool, Float64

from surprise_monitor.nodes.shared.shell import LISTEN, Shell
from surprise_monitor.nodes.shared.statuses import values_of

BAR, BAR_PER_LEVEL = 30, 10
TOPICS = {"surprise": Float64, "surprise_score": Float64, "alarm": Bool, "disturbance": Bool}


class Console(Shell):
    """Its clock starts at the first score."""

    def __init__(self) -> None:
        super().__init__("console")
        self.series: dict[str, list[tuple[float, float]]] = {topic: [] for topic in TOPICS}
        self.anomalies: list[tuple[float, str]] = []
        self.status = self._announced = "waiting for the monitor"
        self._start, self._drawn, self._fault = math.nan, 0, ""
        self._terminal = sys.stdout.isatty()
        for topic, message in TOPICS.items():
            self.create_subscription(message, topic, partial(self._on_value, topic), LISTEN)
        self.create_subscription(DiagnosticStatus, "surprise_status", self._on_status, LISTEN)
        self.every(0.1 if self._terminal else 0.5, self._draw)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    def _on_value(self, topic: str, message: Any) -> None:
        if math.isnan(self._start):
            if topic != "surprise":
                return
            self._start = time.monotonic()
        values = self.series[topic]
        if topic == "disturbance" and message.data and not (values and values[-1][1]):
            self.say(f"{self.seconds:5.1f} s  PUSH")
        values.append((self.seconds, float(message.data)))

    def _on_status(self, message: DiagnosticStatus) -> None:
        values = values_of(message)
        self.status = message.message
        news = values["status"] + values.get("incident", "")
        if values["status"] == "skipped" or math.isnan(self._start):
            return
        fault_before, self._fault = self._fault, values["fault"]
        if news == self._announced:
            # The cause is often known only a moment after the alarm.
            if values["status"] == "anomaly" and self._fault != fault_before:
                self.say(f"{self.seconds:5.1f} s  CAUSE  {message.message.partition(': ')[2]}")
            return
        self._announced = news
        if values["status"] == "anomaly":
            self.anomalies.append((self.seconds, values["suspects"].replace(",", "\n")))
            self.say(f"{self.seconds:5.1f} s  ALARM  {message.message}", "\a\033[1;31m")
        else:
            self.say(f"{self.seconds:5.1f} s  {message.message}")

    def say(self, line: str, style: str = "") -> None:
        print(f"\r\033[K{style}{line}\033[0m" if self._terminal else line, flush=True)

    def _draw(self) -> None:
        first, self._drawn = self._drawn, len(self.series["surprise_score"])
        scores, surprises = (self.series[t][first:] for t in ("surprise_score", "surprise"))
        if not (scores and surprises):
            return
        score, surprise = (max(value for _, value in pairs) for pairs in (scores, surprises))
        bar = ("#" * min(round(score * BAR_PER_LEVEL), BAR)).ljust(BAR)
        line = (
            f"{self.seconds:5.1f} s  surprise {surprise:7.1f}  score {score:5.2f} "
            f"[{bar[:BAR_PER_LEVEL]}|{bar[BAR_PER_LEVEL:]}] {self.status.partition(':')[0]}"
        )
        print(
            f"\r\033[K{line}" if self._terminal else line,
            end="" if self._terminal else "\n",
            flush=True,
        )
