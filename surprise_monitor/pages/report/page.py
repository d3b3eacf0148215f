"""Score recordings into one HTML file that needs no network."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from surprise_monitor import __version__
from surprise_monitor.analysis.description import describe_training
from surprise_monitor.analysis.scoring import Summary
from surprise_monitor.detector.alarm import STATUS_NAMES
from surprise_monitor.detector.model import Model
from surprise_monitor.errors import listing
from surprise_monitor.pages.assembly import Page
from surprise_monitor.pages.report import packing
from surprise_monitor.pages.report.details import MOST_DETAILED
from surprise_monitor.pages.report.heat import LEVELS_PER_UNIT, HeatMap
from surprise_monitor.pages.report.opening import BLIND_SECONDS, Opening
from surprise_monitor.pages.report.runs import HEAT_CELLS, RobotRun, runs_of
from surprise_monitor.recordings.recording import Recording

PAGE = Page(
    Path(__file__).parent,
    ("steps.js", "zoom.js", "heat.js", "timeline.js", "incident.js", "page.js"),
)
WHOLE = (0.0, math.inf)
ALL_HEAT_CELLS = 3 * HEAT_CELLS  # of all recordings together


def write_report(
    model: Model,
    recordings: Iterable[Recording],
    path: Path,
    model_name: str = "(unnamed)",
    span: tuple[float, float] = WHOLE,
) -> Summary:
    """`span` gives the seconds that the recordings were cut to, so that the page can say so."""
    summary, excerpt, sources = Summary(), span != WHOLE, []
    runs: list[RobotRun] = []
    heat_maps: list[HeatMap] = []
    for recording in recordings:
        runs += runs_of(model, recording, summary)
        sources.append(Path(recording.source).name)
        heat_maps.append(runs[-1].heat)
        if sum(heat.cells for heat in heat_maps) > ALL_HEAT_CELLS:
            for heat in heat_maps:
                heat.shrink_to(ALL_HEAT_CELLS // len(heat_maps))
    if not (summary.incidents or any(run.capture and run.capture.alarms for run in runs)):
        summary.require_scores()
    overall = Opening(dict(enumerate(runs)), excerpt)
    doubts = [(bool(run.capture and run.capture.alarms), run.unchecked_seconds) for run in runs]
    periods = zip(model.labels, model.arrays["periods"], strict=True)
    content = {
        "runs": [_content(index, run, excerpt) for index, run in enumerate(runs)],
        "opening": overall.content(),
        "first_shown": overall.worst.run if overall.worst else doubts.index(max(doubts)),
        "made": time.time(),
        "version": __version__,
        "model_name": model_name,
        "model": describe_training(model),
        "channels": model.scored_labels,
        "by_their_change": [label for label, period in periods if period],
        "dt": model.dt,
        "statuses": STATUS_NAMES,
        "after_a_gap": packing.AFTER_A_GAP,
        "ticks_per_second": packing.TICKS_PER_SECOND,
        "heat_unit": LEVELS_PER_UNIT,
        "blind_seconds": BLIND_SECONDS,
        "most_detailed": MOST_DETAILED,
    }
    PAGE.write(path, f"Report on {listing(sources, 2)}", content)
    return summary


def _content(index: int, run: RobotRun, excerpt: bool) -> dict[str, Any]:
    opening = Opening({index: run}, excerpt)
    return {
        "name": run.name,
        "date": run.date,
        "seconds": run.seconds,
        "unchecked": run.unchecked_seconds,
        "spans": [(span.start, span.seconds, span.cause) for span in run.spans],
        "live_alarms": run.capture.alarms if run.capture else [],
        "opening": opening.content(),
        "worst": opening.worst.number if opening.worst else None,
        "incidents": run.rows,
        "steps": run.packed(),
    }
