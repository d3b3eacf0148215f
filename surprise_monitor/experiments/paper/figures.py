"""The surprise paper's figures."""

from __future__ import annotations

import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from surprise_monitor.analysis.figures import save
from surprise_monitor.experiments.paper.measures import phases

TRACES = 24  # single runs behind the mean; more would hide it


def plot_push(
    surprise: np.ndarray, dt: float, window: tuple[float, float], title: str, path: Path
) -> None:
    """`surprise` is [T, environments], with NaN where a step was not scored."""
    figure, times = Figure(figsize=(9, 4.5), layout="constrained"), np.arange(len(surprise)) * dt
    axes = figure.subplots()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # steps at which nothing was scored
        mean = np.nanmean(surprise, axis=1)
        low, high = np.nanquantile(surprise, [0.1, 0.9], axis=1)
    axes.axvspan(*window, color="tab:orange", alpha=0.25, label="push window")
    axes.fill_between(times, low, high, alpha=0.3, label="10th to 90th percentile")
    axes.plot(times, mean, label=f"mean of {surprise.shape[1]} environments")
    axes.set_ylim(axes.get_ylim())
    axes.plot(times, surprise[:, :TRACES], color="grey", alpha=0.2, linewidth=0.5, zorder=0)
    axes.set(xlabel="time (s)", ylabel="surprise (nats)")
    axes.set_title(title, parse_math=False)
    axes.legend(loc="upper right")
    save(figure, path)


def plot_histogram(
    surprise: np.ndarray, dt: float, window: tuple[float, float], title: str, path: Path
) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes, parts = figure.subplots(), phases(surprise, dt, window)
    means = {
        name: np.nanmean(parts[name][:, np.isfinite(parts[name]).any(axis=0)], axis=0)
        for name in ("before", "during")
    }
    edges = np.histogram_bin_edges(np.concatenate(list(means.values())), 50).tolist()
    for name, values in means.items():
        axes.hist(values, edges, alpha=0.7, label=f"{name} the push")
    axes.set(xlabel="an environment's mean surprise (nats)", ylabel="environments")
    axes.set_title(title, parse_math=False)
    axes.legend()
    save(figure, path)
