"""Describe a model, a recording or its scores for a person."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

import numpy as np

from surprise_monitor.analysis.scoring import Summary
from surprise_monitor.detector import timing
from surprise_monitor.detector.channels import Channels
from surprise_monitor.detector.model import Model
from surprise_monitor.errors import listing
from surprise_monitor.recordings.recording import Recording

MOST_LISTED = 20
_WHY_UNSCORED = {
    "constant": "constant, so ignored",
    "command": "commands, so inputs only",
    "echo": "exact functions of the step before, so inputs only",
}


def _channels(channels: Channels) -> str:
    names = listing(channels.names, channels.width) if channels.names else "unnamed"
    return f"{channels.role}: {channels.width} channels" + (f": {names}" if channels.width else "")


def describe_training(model: Model) -> list[str]:
    record, threshold = model.training, model.threshold
    lines = [*record.get("notes", []), f"scored: {len(model.scored)} of {model.obs.width} channels"]
    by_role = defaultdict(list)
    for label, role in record.get("unscored", {}).items():
        by_role[role].append(label)
    lines += [f"unscored ({_WHY_UNSCORED[r]}): {listing(n, len(n))}" for r, n in by_role.items()]
    if constant := record.get("constant"):
        lines.append(f"constant, but scored as in the paper: {listing(constant, len(constant))}")
    if threshold.false_alarms_per_hour is None:
        return [*lines, f"threshold: surprise above {threshold.level:g}"]
    lines.append(
        f"threshold: {threshold.statistic} above {threshold.level:.4g}, for "
        f"{threshold.false_alarms_per_hour:g} false alarms per hour; "
        f"it rests on {threshold.hours:.3g} hours of held-out data"
    )
    if threshold.hours < 0.5:
        lines.append(
            "that is little, so it errs toward fewer alarms; more data finds subtler faults"
        )
    return lines


def describe_model(model: Model) -> list[str]:
    return [
        f"method: {model.method}",
        f"parameters: {model.parameter_count:,}",
        f"rate: {1 / model.dt:.4g} Hz",
        _channels(model.obs),
        _channels(model.action),
        f"channel map: {'stored in the model' if model.channel_map else 'the standard topics'}",
        f"trained on: {model.training.get('transitions', 0):,} transitions",
        *describe_training(model),
    ]


def describe_recording(recording: Recording) -> list[str]:
    steps = resets = gaps = bad = labelled = 0
    for chunk in recording.chunks():
        steps += len(chunk.time)
        resets += int((chunk.link == timing.RESET).sum())
        gaps += int((chunk.link > 1).sum())
        bad += int((~(np.isfinite(chunk.obs).all(-1) & np.isfinite(chunk.action).all(-1))).sum())
        labelled += int(chunk.abnormal.sum())
    return [
        f"steps: {steps} x {recording.robots} environments at {1 / recording.dt:.4g} Hz "
        f"({steps * recording.robots * recording.dt / 60:.1f} minutes)",
        _channels(recording.obs),
        _channels(recording.action),
        f"episodes: {resets + recording.robots}; gaps: {gaps}; steps with missing or non-finite "
        f"values: {bad}; steps labelled as faults or falls: {labelled}",
        *recording.notes,
    ]


def describe_scores(summary: Summary, output: Path) -> list[str]:
    counts = ", ".join(f"{count} {status}" for status, count in summary.statuses.items())
    return [
        *summary.notes,
        f"{output}: {counts}",
        f"anomalies: {len(summary.incidents)}",
        *(
            f"  {found.source} env {found.env} step {found.step} ({found.start:.2f} s): peak "
            f"{found.peak:.1f}, {', '.join(found.finding.channels)}; fault: {found.finding.fault}"
            for found in summary.incidents[:MOST_LISTED]
        ),
    ]
