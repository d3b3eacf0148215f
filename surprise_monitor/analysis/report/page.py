"""Score recordings into one HTML file that needs no network."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from surprise_monitor.analysis.description import describe_training, describe_unchecked
from surprise_monitor.analysis.incidents import Incident
from surprise_monitor.analysis.report.details import Details
from surprise_monitor.analysis.report.heat import LEVELS_PER_UNIT, HeatMap
from surprise_monitor.analysis.scoring import Account, Summary, score_recording
from surprise_monitor.analysis.unchecked import Unchecked
from surprise_monitor.detector.alarm import STATUS_NAMES
from surprise_monitor.detector.model import Model
from surprise_monitor.errors import InputError
from surprise_monitor.files import atomic
from surprise_monitor.recordings.recording import Recording

MAX_STEPS = 8_000_000  # 44 hours at 50 Hz
MOST_DETAILED = 500  # incidents of each recording
HEAT_CELLS = 4_000_000
RISING_SCORE = 0.6
RISE_SECONDS = 60.0
BLIND_SECONDS = 1.0  # an unscored span this long takes the green out of the banner
TICKS_PER_SECOND = 10_000


def _packed(array: np.ndarray, dtype: str) -> str:
    return base64.b64encode(zlib.compress(np.ascontiguousarray(array, dtype).data, 1)).decode()


def _rise(incident: Incident, elapsed: np.ndarray, score: np.ndarray) -> float:
    """Return when the score last was at its usual level before the alarm."""
    first, onset = np.searchsorted(elapsed, [incident.start - RISE_SECONDS, incident.start])
    calm = np.flatnonzero(score[first:onset] < RISING_SCORE)
    return float(elapsed[first + (calm[-1] + 1 if len(calm) else 0)])


def _longest_unchecked(unchecked: Unchecked, env: int) -> str:
    spans = [span for span in unchecked.spans if span.env == env and span.seconds >= BLIND_SECONDS]
    if not spans:
        return ""
    span = max(spans, key=lambda span: span.seconds)
    return f"{span.seconds:.1f} s from {span.start:.1f} s ({span.cause})"


def _runs(model: Model, recording: Recording, summary: Summary) -> list[dict[str, Any]]:
    account, details, heat = Account(model, recording), Details(model), HeatMap(HEAT_CELLS)
    log, pieces = account.log, []
    on_evidence = model.threshold.statistic == "evidence"
    for chunk, scores in score_recording(model, recording, blame=True):
        begun = account.add(chunk, scores)
        details.add(chunk, begun if len(log.incidents) - len(begun) < MOST_DETAILED else [])
        # A channel is drawn by its share of the step's score, whatever the method's own units.
        blame = scores.blame - (0 if on_evidence else np.median(scores.blame, -1, keepdims=True))
        with np.errstate(invalid="ignore", divide="ignore"):
            heat.add(blame * (scores.score / blame.max(axis=-1))[..., None])
        pieces.append((chunk.elapsed, scores.surprise, scores.score, scores.status))
        if (summary.statuses + account.statuses).total() > MAX_STEPS:
            raise InputError(f"a report holds up to {MAX_STEPS:,} steps; use --start and --end")
    details.finish()
    if not pieces:
        raise InputError(f"{recording.source} holds no steps")
    summary.merge(own := account.finish())
    elapsed, surprise, score, status = map(np.concatenate, zip(*pieces, strict=True))
    ticks = _packed(np.diff(np.round(elapsed * TICKS_PER_SECOND), prepend=0), "<u4")
    levels = heat.whole()
    return [
        {
            "name": recording.source + f", env {env}" * (recording.robots > 1),
            "notes": [*own.notes, *describe_unchecked(own.unchecked, env)],
            "blind": _longest_unchecked(own.unchecked, env),
            "ticks": ticks,
            "surprise": _packed(surprise[:, env], "<f4"),
            "score": _packed(score[:, env], "<f4"),
            "status": _packed(status[:, env], "u1"),
            "heat": _packed(levels[:, env], "u1"),
            "heat_width": heat.width,
            "incidents": [
                {
                    **{
                        key: getattr(found, key) for key in ("step", "time", "start", "end", "peak")
                    },
                    "rise": _rise(found, elapsed, score[:, env]),
                    "channels": found.finding.channels,
                    "fault": found.finding.fault,
                    "detail": details.of.get((env, found.step)),
                }
                for found in log.incidents
                if found.env == env
            ],
        }
        for env in range(recording.robots)
    ]


def write_report(model: Model, recordings: Iterable[Recording], path: Path) -> Summary:
    summary = Summary()
    content = {
        "runs": [run for recording in recordings for run in _runs(model, recording, summary)],
        "channels": model.scored_labels,
        "statuses": STATUS_NAMES,
        "dt": model.dt,
        "model": describe_training(model),
        "ticks_per_second": TICKS_PER_SECOND,
        "heat_unit": LEVELS_PER_UNIT,
    }
    if not summary.incidents:
        summary.require_scores()
    folder = Path(__file__).parent
    script = "".join((folder / name).read_text("utf-8") for name in ("charts.js", "page.js"))
    page = (folder / "page.html").read_text("utf-8").replace("/*SCRIPT*/", script)
    before, after = page.split("/*DATA*/")
    with atomic(path) as partial, partial.open("w", encoding="utf-8") as file:
        # With no "<", nothing in the data can end its script element.
        file.writelines([before, json.dumps(content).replace("<", "\\u003c"), after])
    return summary
