"""One robot's last minute: its score, and what the monitor made of it."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass
from typing import Any

SECONDS, POINTS_PER_SECOND = 60, 10  # about a point for each pixel of the chart
_MOST = SECONDS * POINTS_PER_SECOND


@dataclass
class _Span:
    state: str
    start: float
    end: float


class ScoreHistory:
    def __init__(self) -> None:
        self._peaks: deque[tuple[int, float]] = deque(maxlen=_MOST)
        self._spans: deque[_Span] = deque(maxlen=_MOST)

    def add_score(self, score: float, now: float) -> None:
        """Keep each tenth of a second's highest, so that no peak falls between two points."""
        point = math.floor(now * POINTS_PER_SECOND)
        if self._peaks and self._peaks[-1][0] == point:
            score = max(score, self._peaks.pop()[1])
        self._peaks.append((point, score))

    def latest_peak(self, now: float) -> float:
        recent = self._peaks and now * POINTS_PER_SECOND - self._peaks[-1][0] < 2
        return self._peaks[-1][1] if recent else 0.0

    def add_state(self, state: str, now: float, unbroken: bool) -> None:
        """`unbroken` says that the state before lasted until now."""
        last = self._spans[-1] if self._spans and unbroken else None
        if last:
            last.end = now
        if not (last and last.state == state):
            self._spans.append(_Span(state, now, now))

    def chart(self, now: float, unbroken: bool) -> dict[str, Any]:
        """Times are seconds from now. Whatever the monitor did not judge is `unchecked`."""
        spans: dict[str, list[tuple[float, float]]] = {
            "anomaly": [],
            "changed": [],
            "unchecked": [],
        }
        reached = float(-SECONDS)
        for span in self._spans:
            end = 0.0 if unbroken and span is self._spans[-1] else round(span.end - now, 2)
            if span.state not in ("ok", "changed", "anomaly") or end < -SECONDS:
                continue
            start = max(round(span.start - now, 2), -SECONDS)
            if start > reached:
                spans["unchecked"].append((reached, start))
            if span.state != "ok":
                spans[span.state].append((start, end))
            reached = end
        if reached < 0:
            spans["unchecked"].append((reached, 0.0))
        points = [(round(at / POINTS_PER_SECOND - now, 2), score) for at, score in self._peaks]
        breaks = [(round((start + end) / 2, 2), None) for start, end in spans["unchecked"]]
        shown = sorted((p for p in (*points, *breaks) if p[0] >= -SECONDS), key=lambda p: p[0])
        return {
            "seconds": SECONDS,
            "times": [time for time, _ in shown],
            "scores": [score for _, score in shown],
            "spans": spans,
        }
