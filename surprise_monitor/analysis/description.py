"""Describe a model, a recording or its scores for a person."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

import numpy as np

from surprise_monitor.analysis.scoring import Summary
from surprise_monitor.analysis.unchecked import Unchecked
from surprise_monitor.detector import roles, timing
from surprise_monitor.detector.channels import Channels
from surprise_monitor.detector.model import Model
from surprise_monitor.errors import listing
from surprise_monitor.recordings.recording import Recording
from surprise_monitor.rehearsal.summary import KEY as REHEARSAL

MOST_LISTED = 20  # lines, to fit a terminal
_MOST_CAUSES = 4  # on one line
_ROUGH_UNDER_HOURS = 0.5  # of held-out data, which then holds hardly one false alarm
_WHY_UNSCORED = {
    roles.CONSTANT: "constant, so only guarded",
    roles.COMMAND: "commands, so inputs only",
    roles.GUARDED: "slow, counting or a quaternion, so only guarded",
    roles.IGNORED: "ignored, as asked",
    roles.ECHO: "exact functions of other channels or of the step before, so inputs only",
    roles.GRIPPER: "a gripper with no command in the data, so an input only",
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
    if changes := [
        name for name, p in zip(model.labels, model.arrays["periods"], strict=True) if p
    ]:
        lines.append(f"counted by their change, since they grow or wrap: {listing(changes, 40)}")
    if model.limits:
        lines.append(f"limits set: {listing(f'{k}={v:g}' for k, v in model.limits.items())}")
    lines += record.get("coverage", [])
    rehearsal = record.get(REHEARSAL, [])
    if threshold.false_alarms_per_hour is None:
        return [*lines, f"threshold: surprise above {threshold.level:g}", *rehearsal]
    lines.append(
        f"threshold: {threshold.statistic} above {threshold.level:.4g}, for "
        f"{threshold.false_alarms_per_hour:g} false alarms per hour; "
        f"it rests on {threshold.hours:.3g} hours of held-out data"
    )
    if threshold.hours < _ROUGH_UNDER_HOURS:
        lines.append("that is little, so the rate is rough; more data also finds subtler faults")
    return lines + rehearsal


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
    labels = (*recording.obs.labels, *recording.action.labels)
    missing = np.zeros(len(labels), int)
    for chunk in recording.chunks():
        steps += len(chunk.time)
        resets += int((chunk.link == timing.RESET).sum())
        gaps += int((chunk.link > timing.NEXT).sum())
        absent = ~np.concatenate([np.isfinite(chunk.obs), np.isfinite(chunk.action)], axis=-1)
        bad, missing = bad + int(absent.any(axis=-1).sum()), missing + absent.sum(axis=(0, 1))
        labelled += int(chunk.abnormal.sum())
    worst = [
        f"{labels[n]} ({missing[n]})" for n in np.argsort(-missing, kind="stable") if missing[n]
    ]
    return [
        f"steps: {steps} x {recording.robots} environments at {1 / recording.dt:.4g} Hz "
        f"({steps * recording.robots * recording.dt / 60:.1f} minutes)",
        _channels(recording.obs),
        _channels(recording.action),
        f"episodes: {resets + recording.robots}; gaps: {gaps}; steps with missing or non-finite "
        f"values: {bad}; steps labelled as faults or falls: {labelled}",
        *([f"steps missing, by channel: {listing(worst)}"] if worst else []),
        *recording.notes,
    ]


def describe_unchecked(unchecked: Unchecked) -> list[str]:
    """Say how much was not scored, and list the longest spans."""
    if not unchecked.seconds:
        return []
    spans = sorted(unchecked.spans, key=lambda span: -span.seconds)[:MOST_LISTED]
    total = unchecked.seconds + unchecked.scored_seconds
    causes = [f"{s:.2f} s: {cause}" for cause, s in unchecked.causes.most_common(_MOST_CAUSES)]
    share = unchecked.seconds / total
    return [
        f"not checked: {unchecked.seconds:.2f} of {total:.2f} s ({share:.1%}); {'; '.join(causes)}",
        *(
            f"  {span.source} env {span.env} from {span.start:.2f} s for {span.seconds:.2f} s: "
            f"{span.cause}"
            for span in sorted(spans, key=lambda span: (span.source, span.env, span.start))
        ),
    ]


def describe_scores(summary: Summary, output: Path) -> list[str]:
    counts = ", ".join(f"{count} {status}" for status, count in summary.statuses.items())
    checked = summary.unchecked.scored_seconds
    return [
        *(summary.notes if checked else []),
        f"{output}: {counts}",
        *describe_unchecked(summary.unchecked),
        *([f"anomalies: {len(summary.incidents)}"] if checked or summary.incidents else []),
        *(
            f"  {found.source} env {found.env} step {found.step} ({found.start:.2f} s): peak "
            f"{found.peak:.1f}, {found.finding.words}; fault: {found.finding.fault}"
            for found in summary.incidents[:MOST_LISTED]
        ),
    ]
