"""Write a robot's health over its recordings as one HTML file that needs no network."""

from __future__ import annotations

import math
import time
from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from surprise_monitor import __version__
from surprise_monitor.pages.assembly import Page

if TYPE_CHECKING:
    from surprise_monitor.analysis.health.history import Health

PAGE = Page(Path(__file__).parent, ("readings.js", "opening.js", "plots.js", "page.js"))
_MOST_STANDING_OUT = 1e6  # JSON has no infinity


class _Numbering(dict[Hashable, int]):
    """Numbers its keys as they come, so that the page holds each name and phrase once."""

    def __missing__(self, key: Hashable) -> int:
        self[key] = len(self)
        return self[key]


def _number(value: float) -> float | None:
    return float(f"{value:.5g}") if math.isfinite(value) else None


def _rank(stands_out: float) -> float | None:
    """It is not rounded, since that could carry it across 1."""
    return None if math.isnan(stands_out) else float(min(stands_out, _MOST_STANDING_OUT))


def write_health_page(path: Path, health: Health, model_name: str) -> None:
    sources = {source.name: index for index, source in enumerate(health.sources)}
    subjects, phrases = _Numbering(), _Numbering()
    readings = [
        [
            sources[found.source],
            int(found.env),
            subjects[found.part, found.quantity, found.unit, float(found.usual)],
            *map(_number, (found.value, found.low, found.high)),
            _rank(found.stands_out),
            phrases[found.words],
        ]
        for found in health.measurements
    ]
    content: dict[str, Any] = {
        "sources": [
            [source.name, source.start, float(source.seconds)] for source in health.sources
        ],
        "subjects": list(subjects),
        "phrases": list(phrases),
        "readings": readings,
        "trends": [
            [int(trend.env), trend.part, trend.quantity, _rank(trend.stands_out), trend.words]
            for trend in health.trends
        ],
        "notes": health.notes,
        "model_name": model_name,
        "made": time.time(),
        "version": __version__,
    }
    PAGE.write(path, "Robot health", content)
