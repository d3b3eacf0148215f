"""The plots that commands leave behind."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from surprise_monitor.files import atomic


def save(figure: Figure, path: Path) -> None:
    with atomic(path) as partial:
        figure.savefig(partial, dpi=120)


def plot_learning_curves(curves: Mapping[str, Sequence[float]], path: Path) -> None:
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    for name in ("training", "validation"):
        axes.plot(curves["epoch"], curves[name], marker=".", label=name)
    axes.set(xlabel="epoch", ylabel="NLL per channel", title="Learning curves")
    axes.legend()
    save(figure, path)


def plot_run(
    series: Mapping[str, Sequence[tuple[float, float]]],
    notes: Sequence[tuple[float, str]],
    path: Path,
) -> None:
    """Plot a live run from the (time, value) pairs of its topics, with a note at each anomaly."""
    figure = Figure(figsize=(10, 5.5), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True)
    data = {name: np.reshape(pairs, (-1, 2)).T for name, pairs in series.items()}
    top.plot(*data["surprise"], linewidth=0.8)
    top.set(ylabel="surprise (nats)")
    bottom.plot(*data["surprise_score"], linewidth=1)
    bottom.axhline(1, color="black", linestyle="--", linewidth=0.8, label="alarm level")
    bottom.set(xlabel="time (s)", ylabel="score", ylim=(0, None))
    for axes in (top, bottom):
        span = axes.get_xaxis_transform()
        for name, colour, opacity in (
            ("alarm", "tab:red", 0.15),
            ("disturbance", "tab:orange", 0.9),
        ):
            times, values = data[name]
            style = {"color": colour, "alpha": opacity, "transform": span, "linewidth": 0}
            axes.fill_between(times, values, step="post", label=name, **style)
    for time, text in notes:
        place = {"xycoords": bottom.get_xaxis_transform(), "va": "top", "parse_math": False}
        bottom.annotate(text, (time + 0.1, 0.97), fontsize=8, **place)
    figure.legend(*bottom.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    save(figure, path)
