"""The surprise paper's tables."""

from __future__ import annotations

from typing import Any

import numpy as np

from surprise_monitor.analysis.markdown import Row, markdown_table
from surprise_monitor.rollouts.faults import SUBTLE

# Conservative, moderate and aggressive, as Rakhsha (2026) gives them for that paper's models.
PAPER_THRESHOLDS = {"go2": (-50, 0, 50), "g1": (-100, 0, 200), "h1": (-50, 100, 500)}
MOST = 0.9  # of the robots: a push counts as survived, or found, at nine in ten
_READINGS = {"push": "the text's: one kick", "push_repeated": "the code's: a kick at each step"}
_SEARCH = {
    "survived": "survived",
    "paper": "found by the paper's method",
    "default": "found by our default",
}


def _level_name(row: dict[str, Any]) -> str:
    if row["method"] == "default":
        return f"our default, {row['preset']}"
    origin = "published" if row["published"] else "calibrated here"
    return f"paper's method, {row['preset']}, {origin}: {row['level']:.0f}"


def _edge(rungs: list[dict[str, float]], key: str) -> str:
    """Return the last size of an unbroken run of successes from the ladder's easy end."""
    size = "none"
    for rung in rungs if key == "survived" else reversed(rungs):
        if rung[key] < MOST:
            break
        size = f"{rung['size']:.2g} m/s"
    return size


def _model(model: dict[str, Any]) -> str:
    row = {
        "observation / action": "{} / {}".format(*model["sizes"]),
        "parameters": f"{model['parameters']:,}",
        "transitions": f"{model['transitions']:,}",
        "validation NLL per channel": f"{model['nll']:.2f}",
        "MSE": f"{model['mse']:.3f}",
        "best epoch": model["best_epoch"],
    }
    return markdown_table([row])


def _push(kind: str, row: dict[str, Any]) -> Row:
    recovery = f" in {row['recovery_seconds']:.2f} s" if row["recovered"] else ""
    return {
        "reading": _READINGS[kind],
        "before": "{:.1f} ± {:.1f}".format(*row["before"]),
        "of that, the last action": f"{row['echoed']:.1f}",
        **{phase: "{:.1f} ± {:.1f}".format(*row[phase]) for phase in ("during", "after")},
        "peak": f"{row['peak']:.1f}",
        "shift": f"{row['shift']:.1f} sd",
        "recovered": f"{row['recovered']:.0%}{recovery}",
        "fell": f"{row['fell']:.0%}",
    }


def _threshold(row: dict[str, Any]) -> Row:
    return {
        "level": _level_name(row),
        "false alarms an hour": f"{row['per_hour']:.1f}",
        "time in alarm": f"{row['in_alarm']:.2%}",
        **{f"{kind} at 4 s": f"{row['at_4_s'][kind]:.0%}" for kind in _READINGS},
        "subtle faults": f"{np.mean([row['at_random'][kind] for kind in SUBTLE]):.0%}",
    }


def _faults(levels: list[dict[str, Any]]) -> str:
    moderate = [row for row in levels if row["preset"] == "moderate" and not row["published"]]
    return markdown_table(
        {"fault": kind} | {_level_name(row): f"{row['at_random'][kind]:.0%}" for row in moderate}
        for kind in moderate[0]["at_random"]
    )


def _search(rungs: list[dict[str, float]]) -> str:
    rows = [
        {"m/s": f"{rung['size']:.2g}"}
        | {title: f"{rung[key]:.0%}" for key, title in _SEARCH.items()}
        for rung in rungs
    ]
    limits = {title: _edge(rungs, key) for key, title in _SEARCH.items()}
    return markdown_table([*rows, {"m/s": f"limit at {MOST:.0%}"} | limits])


def paper_report(results: dict[str, Any]) -> str:
    pushes = markdown_table(_push(*item) for item in results["pushes"].items())
    tables = {
        "The model": _model(results["model"]),
        f"Surprise around a push of {results['push']:g} m/s": pushes,
        "Thresholds": markdown_table(map(_threshold, results["thresholds"])),
        "Found within 2 s, at random times": _faults(results["thresholds"]),
        "One kick, by size": _search(results["search"]),
    }
    sections = (f"## {title}\n\n{table}" for title, table in tables.items())
    return "\n\n".join([f"# The surprise paper on {results['robot']}", *sections]) + "\n"
