"""Say which channels an anomaly shows in."""

from __future__ import annotations

import numpy as np

from surprise_monitor.detector import guards
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.step import Outputs
from surprise_monitor.diagnosis import readings
from surprise_monitor.diagnosis.motors import NONE

SUSPECTS = 3  # as many as a person takes in from a status line


def suspicion(model: Model, step: Outputs) -> np.ndarray:
    """Return the case against each observation and action channel, where 1 is about the alarm."""
    detector, found, level = model.detector, step.assessment, model.threshold.level
    against = np.zeros(len(model.labels))
    blame = detector.blame(found.evidence)
    against[model.scored] = blame / level if detector.evidence else blame - blame.min()
    if detector.evidence:
        for reading in readings.past_limits(model, found.findings):
            if (channel := reading.gauge.channel) != NONE:
                against[channel] = max(against[channel], reading.ratio)
        if found.jumps is not None:
            jumped = detector.evidence.jumps.channels
            against[jumped] = np.maximum(against[jumped], np.sqrt(found.jumps) / level)
    guarded = _guarded(model, step)
    against[guarded] = against.max() + guards.GUARD_SCORE - np.arange(len(guarded)) / len(against)
    return against


def _guarded(model: Model, step: Outputs) -> np.ndarray:
    """Return the channels for which the step's guard rings, worst first."""
    detector = model.detector
    if step.guard == guards.OUT_OF_RANGE:
        return np.flatnonzero(detector.intake.outside(step.values))
    if step.guard == guards.FROZEN:
        sums = step.frozen.reshape(guards.WITNESSES, -1).max(axis=0)
        return detector.frozen.watched[np.argsort(-sums)[: np.count_nonzero(sums >= 1)]]
    if step.guard == guards.BAD_GAINS and detector.modes:
        return model.obs.width + detector.modes.suspects(step.values[model.obs.width :])
    return np.array(detector.tilt.channels if step.guard == guards.TIPPED else [], int)
