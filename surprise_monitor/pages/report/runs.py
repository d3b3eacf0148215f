"""Score a recording, and keep what the page shows of each robot in it."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from surprise_monitor.analysis.incidents import Incident
from surprise_monitor.analysis.scoring import Account, Summary, score_recording
from surprise_monitor.analysis.unchecked import Span
from surprise_monitor.detector.alarm import ANOMALY, CHANGED
from surprise_monitor.detector.model import Model
from surprise_monitor.errors import InputError
from surprise_monitor.pages.report.capture import Capture, capture_of
from surprise_monitor.pages.report.details import Details
from surprise_monitor.pages.report.heat import HeatMap, evidence_of, levels_of
from surprise_monitor.pages.report.packing import packed, packed_roughly, packed_steps
from surprise_monitor.recordings.recording import Recording
from surprise_monitor.recordings.stamps import as_date

MAX_STEPS = 8_000_000  # 44 hours at 50 Hz
HEAT_CELLS = 4_000_000  # a byte each; keeps a long recording's page quick to open
RISING_SCORE = 0.6  # healthy scores seldom reach it, so an incident's rise begins here
RISE_SECONDS = 60.0  # the furthest back that a rise is looked for
_HIGHEST = float(np.finfo(np.float32).max)  # JSON has no infinity


@dataclass
class RobotRun:
    """One robot's part of one recording.

    Attributes:
        incidents, rows: Each incident, and what the page shows of it.
        steps: The packed arrays.
        unchecked: The unscored seconds by their cause. `spans` has the longest stretches.
        change: What was last found to differ from training.
    """

    name: str
    env: int
    first: float
    last: float
    date: float | None
    incidents: list[Incident]
    rows: list[dict[str, Any]]
    steps: dict[str, Any]
    heat: HeatMap
    scored_seconds: float
    unchecked: Counter[str]
    spans: list[Span]
    changed_seconds: float
    change: str
    notes: list[str]
    capture: Capture | None

    @property
    def unchecked_seconds(self) -> float:
        return sum(self.unchecked.values())

    @property
    def seconds(self) -> float:
        return self.scored_seconds + self.unchecked_seconds

    def packed(self) -> dict[str, Any]:
        levels = self.heat.whole(self.env)
        live = {"live": packed_roughly(self.capture.score)} if self.capture else {}
        return self.steps | live | {"heat": packed(levels, "u1"), "heat_width": self.heat.width}


def runs_of(model: Model, recording: Recording, summary: Summary) -> list[RobotRun]:
    """Return the recording's robots, and add it to `summary`."""
    account, details, heat = Account(model, recording), Details(model), HeatMap(HEAT_CELLS)
    pieces: list[tuple[np.ndarray, ...]] = []
    changes, first_step, first_time = {}, 0, 0.0
    earlier = summary.statuses.total()
    for chunk, scores in score_recording(model, recording, blame=True, other_rows=earlier):
        levels = levels_of(evidence_of(model, scores))
        details.add(chunk, scores, levels, account.add(chunk, scores))
        heat.add(levels)
        for step, env in np.argwhere(scores.change.astype(bool)).tolist():
            changes[env] = scores.change[step, env]
        if not pieces:
            first_step, first_time = chunk.step.item(0), chunk.time.item(0)
        links = chunk.link.clip(0, 2).astype(np.int8)
        pieces.append((chunk.elapsed, links, scores.score, scores.status, scores.surprise))
        if earlier + account.statuses.total() > MAX_STEPS:
            raise InputError(f"a report holds up to {MAX_STEPS:,} steps; use --start and --end")
    if not pieces:
        raise InputError(f"{recording.source} holds no steps")
    summary.merge(own := account.finish())
    elapsed, link, score, status, surprise = map(np.concatenate, zip(*pieces, strict=True))
    pieces.clear()
    plots, incidents, runs = details.finish(), defaultdict(list), []
    capture = capture_of(recording, first_step, elapsed, status[:, 0])
    for incident in own.incidents:
        incidents[incident.env].append(incident)
    for env in range(recording.robots):
        rows = _rows(incidents[env], first_step, elapsed, score[:, env], status[:, env], model.dt)
        steps = packed_steps(elapsed, link[:, env], score[:, env], status[:, env])
        runs.append(
            RobotRun(
                name=f"{recording.source}, robot {env}"
                if recording.robots > 1
                else recording.source,
                env=env,
                first=elapsed.item(0),
                last=elapsed.item(-1) + model.dt,
                date=as_date(first_time),
                incidents=incidents[env],
                rows=[row | {"detail": plots.get((env, row["step"]))} for row in rows],
                steps=steps | {"surprise": packed_roughly(surprise[:, env])},
                heat=heat,
                scored_seconds=int(np.count_nonzero(~np.isnan(surprise[:, env]))) * model.dt,
                unchecked=own.unchecked.by_robot.get((recording.source, env), Counter()),
                spans=[span for span in own.unchecked.spans if span.env == env],
                changed_seconds=int(np.count_nonzero(status[:, env] == CHANGED)) * model.dt,
                change=changes.get(env, ""),
                notes=list(recording.notes),
                capture=capture,
            )
        )
    return runs


def _rows(
    incidents: list[Incident],
    first_step: int,
    elapsed: np.ndarray,
    score: np.ndarray,
    status: np.ndarray,
    dt: float,
) -> list[dict[str, Any]]:
    rows, earliest = [], 0
    edges = [*(incident.step - first_step for incident in incidents), len(elapsed)]
    for incident, onset, end in zip(incidents, edges, edges[1:], strict=False):
        ringing = onset + np.flatnonzero(status[onset:end] == ANOMALY)
        # It rose from the last step that was calm, or unscored, or part of the incident before.
        earliest = max(earliest, int(np.searchsorted(elapsed, incident.start - RISE_SECONDS)))
        calm = np.flatnonzero(~(score[earliest:onset] >= RISING_SCORE))
        rows.append(
            {
                "step": incident.step,
                "time": incident.time if np.isfinite(incident.time) else None,
                "date": as_date(incident.time),
                "rise": elapsed.item(earliest + (calm[-1] + 1 if len(calm) else 0)),
                "start": incident.start,
                "end": incident.end + dt,
                "lasted": len(ringing) * dt,
                "peak": min(incident.peak, _HIGHEST),
                "peak_at": elapsed.item(ringing[score[ringing].argmax()]),
                "channels": incident.finding.channels,
                "fault": incident.finding.fault,
                "words": incident.finding.words,
            }
        )
        earliest = ringing.item(-1) + 1
    return rows
