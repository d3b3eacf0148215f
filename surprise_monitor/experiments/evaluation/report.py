"""Write an evaluation's table, its numbers and its plot of detection against severity."""

from __future__ import annotations

import csv
import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from surprise_monitor.analysis.figures import save
from surprise_monitor.analysis.markdown import Row, markdown_table
from surprise_monitor.diagnosis.naming.referee import UNKNOWN
from surprise_monitor.experiments.evaluation import metrics
from surprise_monitor.experiments.evaluation.metrics import FalseAlarms, FaultEpisode, ScoreSeries
from surprise_monitor.files import as_text, atomic, write_text
from surprise_monitor.rehearsal.summary import size_of
from surprise_monitor.rehearsal.trials import Smallest
from surprise_monitor.rollouts.faults import CATALOGUE, NAMED, SUBTLE

SEVERITY_BINS = 4  # a dozen episodes in each, by default
FILES = ("summary.md", "results.json", "trials.csv", "severity.png")


class Evaluation(NamedTuple):
    """`nominal` scores are what faults' scores are ranked against. The rest is of recordings only.

    Attributes:
        untried: Each kind of fault that could not be edited in, and why.
    """

    trials: Sequence[FaultEpisode]
    nominal: Sequence[ScoreSeries]
    false_alarms: FalseAlarms
    smallest: Sequence[Smallest] = ()
    untried: Mapping[str, str] = {}
    notes: Sequence[str] = ()


def _median(values: Sequence[float]) -> float | None:
    return float(np.median(values)) if len(values) else None


def _share(values: Sequence[bool]) -> float | None:
    return float(np.mean(values)) if len(values) else None


def summarise(
    trials: Sequence[FaultEpisode], nominal: Sequence[ScoreSeries], level: float = 1.0
) -> dict[str, Any]:
    """Measure the trials of one kind of fault."""
    kind, dt = trials[0].kind, trials[0].series.dt
    delays = np.array([trial.delay(level) for trial in trials])
    found = [trial for trial, delay in zip(trials, delays, strict=True) if not math.isnan(delay)]
    falls = [(trial.fall, trial) for trial in trials if trial.fall is not None]

    def warning(fall: int, step: int | None) -> float:
        return 0.0 if step is None else max(fall - step, 0) * dt

    joints = found if CATALOGUE[kind].target == "joint" else []
    cause = NAMED.get(kind, kind)
    return {
        "episodes": len(trials),
        "found": len(found) / len(trials),
        "found_interval": metrics.share_interval(len(found), len(trials)),
        "found_by_the_end": _share([trial.first_alarm(level) is not None for trial in trials]),
        "median_delay": _median(delays[~np.isnan(delays)].tolist()),
        "auroc": metrics.auroc(trials, nominal),
        "joint_named": _share([f".{t.first_suspect}".endswith(f".{t.target}") for t in joints]),
        "kind_right": _share([t.named_fault == cause != UNKNOWN for t in found]),
        "kind_wrong": _share([t.named_fault not in (cause, UNKNOWN, "") for t in found]),
        "falls": len(falls),
        "median_warning": _median([warning(fall, t.first_alarm(level)) for fall, t in falls]),
        "median_tilt_warning": _median([warning(fall, t.tilt_limit) for fall, t in falls]),
    }


def by_kind(trials: Sequence[FaultEpisode]) -> dict[str, list[FaultEpisode]]:
    groups = defaultdict(list)
    for trial in trials:
        groups[trial.kind].append(trial)
    return groups


def _row(kind: str, row: dict[str, Any]) -> Row:
    def cell(form: str, *keys: str, scale: float = 1) -> str:
        return " / ".join("-" if row[k] is None else form.format(row[k] * scale) for k in keys)

    found = "{:.0%} ({:.0%} to {:.0%})".format(row["found"], *row["found_interval"])
    return {
        "fault": kind,
        "found in 2 s (95% interval)": found,
        "delay": cell("{:.0f} ms", "median_delay", scale=1000),
        "AUROC": cell("{:.3f}", "auroc"),
        "joint named": cell("{:.0%}", "joint_named"),
        "kind right / wrong": cell("{:.0%}", "kind_right", "kind_wrong"),
        "falls": row["falls"],
        "warning: ours / tilt limit": cell("{:.2f} s", "median_warning", "median_tilt_warning"),
    }


def _smallest_rows(found: Sequence[Smallest]) -> list[Row]:
    rows: dict[str, dict[str, str]] = {}
    for kind, target, size in found:
        part = f"gyro {target}" if kind == "gyro_bias" else target or "robot"
        blank = dict.fromkeys((one.kind for one in found), "")
        rows.setdefault(part, {"smallest found nine times in ten": part} | blank)[kind] = size_of(
            kind, size
        )
    return list(rows.values())


def write_evaluation(found: Evaluation, asked_rate: float | None, folder: Path) -> str:
    """Write the `FILES`, and return the summary."""
    trials, nominal, alarms = found[:3]
    groups = by_kind(trials)
    results = {kind: summarise(group, nominal) for kind, group in groups.items()}
    tables = [_row(*item) for item in results.items()], _smallest_rows(found.smallest)
    lines = [f"{markdown_table(rows)}\n" for rows in tables if rows]
    if set(SUBTLE) <= set(results):
        lines.append(f"Subtle faults found: {np.mean([results[k]['found'] for k in SUBTLE]):.1%}.")
    lines.append(
        "False alarms per hour: {:.2f} (95% interval {:.2f} to {:.2f})".format(
            alarms.rate, *alarms.interval
        )
        + (f", asked for {asked_rate:g}" if asked_rate else "")
        + f". That is {alarms.total} in {alarms.hours:.2f} hours, with "
        f"{alarms.scored_share:.2%} of steps scored and "
        f"{alarms.alarm_share:.2%} of the time in alarm."
    )
    for why in dict.fromkeys(found.untried.values()):
        kinds = [kind for kind, reason in found.untried.items() if reason == why]
        lines.append(f"Not tried: {', '.join(kinds)}: {why}.")
    summary = "\n".join([*lines, *found.notes])
    rates = {"per_hour": alarms.rate, "interval": alarms.interval, "asked": asked_rate}
    numbers: dict[str, Any] = {"faults": results, "false_alarms": alarms._asdict() | rates}
    if found.smallest or found.untried:
        sizes: dict[str, dict[str, float | None]] = defaultdict(dict)
        for kind, target, size in found.smallest:
            sizes[kind][target or "robot"] = size if math.isfinite(size) else None
        numbers |= {"smallest": sizes, "not_tried": dict(found.untried)}
    for name, text in (("summary.md", summary), ("results.json", json.dumps(numbers, indent=1))):
        write_text(folder / name, f"{text}\n")
    with (
        atomic(folder / "trials.csv") as partial,
        partial.open("w", newline="", encoding="utf-8") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(
            ["fault", "severity", "target", "delay", "peak", "fell", "channel", "named"]
        )
        for t in trials:
            delay = "" if math.isnan(seconds := t.delay()) else round(seconds, 4)
            target, channel = as_text(t.target or ""), as_text(t.first_suspect)
            fell = int(t.fall is not None)
            writer.writerow(
                [t.kind, t.severity, target, delay, t.peak, fell, channel, t.named_fault]
            )
    _plot_severity(groups, folder / "severity.png")
    return summary


def _plot_severity(groups: dict[str, list[FaultEpisode]], path: Path) -> None:
    columns = min(len(groups), 5) or 1
    rows = math.ceil(len(groups) / columns)
    figure = Figure(figsize=(2.4 * columns + 1.5, 2 * rows + 0.8), layout="constrained")
    for place, (kind, trials) in enumerate(groups.items(), 1):
        axes = figure.add_subplot(rows, columns, place, title=kind, ylim=(-0.05, 1.05))
        ordered = sorted(trials, key=lambda trial: trial.severity)
        bins = min(SEVERITY_BINS, len({trial.severity for trial in trials}))
        points = []
        for part in np.array_split(np.arange(len(ordered)), bins):
            found = sum(not math.isnan(ordered[n].delay()) for n in part)
            severity = np.mean([ordered[n].severity for n in part])
            points.append((severity, found / len(part), *metrics.share_interval(found, len(part))))
        severities, shares, low, high = np.transpose(points)
        axes.errorbar(
            severities, shares, np.abs([shares - low, high - shares]), marker="o", capsize=2
        )
        axes.set_xlim(0, 1.1 * max(1, ordered[-1].severity))
    figure.supxlabel("severity")
    figure.supylabel("found within 2 s")
    save(figure, path)
