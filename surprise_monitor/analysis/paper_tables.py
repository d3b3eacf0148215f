"""The surprise paper's measures and tables."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from surprise_monitor.rollouts.faults import SUBTLE

# Conservative, moderate and aggressive, as Rakhsha (2026) gives them for that paper's models.
PAPER_THRESHOLDS = {"go2": (-50, 0, 50), "g1": (-100, 0, 200), "h1": (-50, 100, 500)}
RECOVERED_WITHIN = 2.0  # standard deviations of the baseline
SETTLED_SECONDS = 1.0
MOST = 0.9
_READINGS = {"push": "the text's: one kick", "push_repeated": "the code's: a kick at each step"}


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def phases(values: np.ndarray, dt: float, window: tuple[float, float]) -> dict[str, np.ndarray]:
    """A kick at one step first shows in the next one's observation."""
    parts = np.split(values, [round(edge / dt) + 1 for edge in window])
    return dict(zip(("before", "during", "after"), parts, strict=True))


def push_response(
    surprise: np.ndarray, echoed: np.ndarray, dt: float, window: tuple[float, float]
) -> dict[str, Any]:
    """`echoed` is the part of the surprise that comes from the last action's channels.

    An environment has recovered once a whole second's mean is back at the baseline.
    """
    parts = phases(surprise, dt, window)
    moments = {
        name: [float(f(part)) for f in (np.nanmean, np.nanstd)] for name, part in parts.items()
    }
    (usual, spread), second = moments["before"], round(SETTLED_SECONDS / dt)
    means = np.lib.stride_tricks.sliding_window_view(parts["after"], second, axis=0).mean(axis=-1)
    fell = np.isnan(surprise[-1])
    calm = (means <= usual + RECOVERED_WITHIN * spread) & ~fell
    recovered = calm.any(axis=0)
    return moments | {
        "peak": float(np.nanmax(np.vstack([parts["during"], parts["after"]]))),
        "shift": (moments["during"][0] - usual) / spread,
        "recovered": float(recovered.mean()),
        "recovery_seconds": float(np.median(calm.argmax(axis=0)[recovered]) * dt)
        if recovered.any()
        else None,
        "fell": float(fell.mean()),
        "echoed": float(phases(echoed, dt, window)["before"][np.isfinite(parts["before"])].mean()),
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


def paper_report(results: dict[str, Any]) -> str:
    model, levels, rungs = results["model"], results["thresholds"], results["search"]
    moderate = [row for row in levels if row["preset"] == "moderate" and not row["published"]]
    tables = {
        "The model": markdown_table(
            [
                "observation / action",
                "parameters",
                "transitions",
                "validation NLL per channel",
                "MSE",
                "best epoch",
            ],
            [
                [
                    "{} / {}".format(*model["sizes"]),
                    *(f"{model[key]:,}" for key in ("parameters", "transitions")),
                    f"{model['nll']:.2f}",
                    f"{model['mse']:.3f}",
                    model["best_epoch"],
                ]
            ],
        ),
        f"Surprise around a push of {results['push']:g} m/s": markdown_table(
            [
                "reading",
                "before",
                "of that, the last action",
                "during",
                "after",
                "peak",
                "shift",
                "recovered",
                "fell",
            ],
            (
                [
                    _READINGS[kind],
                    "{:.1f} ± {:.1f}".format(*row["before"]),
                    f"{row['echoed']:.1f}",
                    *("{:.1f} ± {:.1f}".format(*row[phase]) for phase in ("during", "after")),
                    f"{row['peak']:.1f}",
                    f"{row['shift']:.1f} sd",
                    f"{row['recovered']:.0%}"
                    + (f" in {row['recovery_seconds']:.2f} s" if row["recovered"] else ""),
                    f"{row['fell']:.0%}",
                ]
                for kind, row in results["pushes"].items()
            ),
        ),
        "Thresholds": markdown_table(
            [
                "level",
                "false alarms an hour",
                "time in alarm",
                *(f"{kind} at 4 s" for kind in _READINGS),
                "subtle faults",
            ],
            (
                [
                    _level_name(row),
                    f"{row['per_hour']:.1f}",
                    f"{row['in_alarm']:.2%}",
                    *(f"{row['at_4_s'][kind]:.0%}" for kind in _READINGS),
                    f"{np.mean([row['at_random'][kind] for kind in SUBTLE]):.0%}",
                ]
                for row in levels
            ),
        ),
        "Found within 2 s, at random times": markdown_table(
            ["fault", *map(_level_name, moderate)],
            (
                [kind, *(f"{row['at_random'][kind]:.0%}" for row in moderate)]
                for kind in moderate[0]["at_random"]
            ),
        ),
        "One kick, by size": markdown_table(
            ["m/s", "survived", "found by the paper's method", "found by our default"],
            [
                *(
                    [
                        f"{rung['size']:.2g}",
                        *(f"{rung[key]:.0%}" for key in ("survived", "paper", "default")),
                    ]
                    for rung in rungs
                ),
                [
                    f"limit at {MOST:.0%}",
                    *(_edge(rungs, key) for key in ("survived", "paper", "default")),
                ],
            ],
        ),
    }
    sections = (f"## {title}\n\n{table}" for title, table in tables.items())
    return "\n\n".join([f"# The surprise paper on {results['robot']}", *sections]) + "\n"
