"""Run a model over runs of nominal data, each as a robot that has just been powered up."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from surprise_monitor.detector.model import Model
from surprise_monitor.detector.step import Outputs
from surprise_monitor.detector.stretch import Stretch
from surprise_monitor.detector.threshold import Threshold
from surprise_monitor.detector.timing import RESET
from surprise_monitor.monitoring.runners.plain import stretches
from surprise_monitor.training.runs import PowerUp

UNSET = Threshold("evidence", 0.0, 1e20, None, 0.0, [], 0.0)  # of a model that is not finished
_FINDINGS_EVERY = 10  # steps; they change only as a period ends


def outputs(model: Model, runs: Iterable[PowerUp]) -> Iterator[tuple[Stretch, np.ndarray, Outputs]]:
    """Yield the step's outputs a piece at a time, with the piece's engine and links."""
    for run in runs:
        link = np.append(RESET, run.link[1:])
        obs, action = run.obs[:, None], run.action[:, None]
        for part, ops, step in stretches(model, {}, obs, action, link[:, None]):
            yield ops, link[part], step


def findings_over(model: Model, runs: Iterable[PowerUp]) -> np.ndarray:
    """Return a series of the gauges' findings. The last column is how full their mean was."""
    pieces = [step.assessment.findings[::_FINDINGS_EVERY] for *_, step in outputs(model, runs)]
    return np.concatenate(pieces)
