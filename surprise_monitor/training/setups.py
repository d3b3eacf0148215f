"""The set-ups that a model knows. It keeps a sample of each, to read again after `calibrate`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surprise_monitor.detector.condition import MEAN_PERIODS, period_steps
from surprise_monitor.detector.gauges import Findings
from surprise_monitor.detector.model import Model
from surprise_monitor.training.replay import findings_over
from surprise_monitor.training.runs import PowerUp, joined, without

MOST_SETUPS, MOST_VALUES = 4, 1_000_000  # their samples add at most 16 MB to a model
PIECES = 10  # of a sample, so that it shows more than one motion
REPLAYS = 3  # a sample is one span of the condition's mean, which needs several to settle
_KEY = "sample_{}"


def usual_findings(model: Model, runs: Sequence[PowerUp]) -> np.ndarray:
    """Return the mean findings over some runs, each step by how much the condition had seen."""
    findings = findings_over(model, runs)
    return np.asarray(np.average(findings, axis=0, weights=findings[:, -1] ** 2 + 1e-9))


def with_setups(model: Model, runs: Sequence[PowerUp], old: Model | None = None) -> Model:
    """Store a sample of these runs as the model's first set-up, and after it the `old` model's."""
    earlier = [old.arrays.get(_KEY.format(n)) for n in range(MOST_SETUPS - 1)] if old else []
    samples = [_sample(model, runs), *(sample for sample in earlier if sample is not None)]
    setups = [model.arrays["setups"][0]]
    for sample in samples[1:]:
        obs, action, link = np.hsplit(sample, [model.obs.width, -1])
        run = PowerUp(obs, action, link[:, 0].astype(int))
        setups.append(Findings.of(usual_findings(model, [joined([run] * REPLAYS)])).readings)
    arrays = {_KEY.format(n): sample for n, sample in enumerate(samples)}
    return replace(model, arrays=model.arrays | arrays | {"setups": np.array(setups, np.float32)})


def _sample(model: Model, runs: Sequence[PowerUp]) -> np.ndarray:
    """Return short pieces from all over the data, with each step's link after its values."""
    run = joined(runs)
    steps = min(MEAN_PERIODS * period_steps(model.dt), MOST_VALUES // len(model.labels))
    chosen = np.zeros(len(run.link), bool)
    for start in np.linspace(0, len(chosen), PIECES, endpoint=False).astype(int).tolist():
        chosen[start : start + steps // PIECES] = True
    chosen &= np.isfinite(run.obs).all(axis=1) & np.isfinite(run.action).all(axis=1)
    return np.column_stack(without(run, ~chosen)).astype(np.float32)
