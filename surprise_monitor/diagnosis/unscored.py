"""Say why a step was not scored."""

from __future__ import annotations

import numpy as np

from surprise_monitor.detector import modes, timing
from surprise_monitor.detector.model import Model
from surprise_monitor.errors import listing

OF_LINKS = {
    timing.DROPPED: "the time stamps do not advance",
    timing.PAUSED: "paused by request",
    timing.INVALID: "the wrong rate, names or width",
    timing.UNMONITORED: "a mode that is not monitored",
    timing.LIMP: "a mode that is not monitored",
}
OF_MODES = {
    modes.LIMP: "the motors are limp or damping",
    modes.UNKNOWN: "these gains are not those of training",
}
NEW_GAINS = "the gains have just changed"
GAP = "steps are missing"
NOTHING_BEFORE = "no step to compare with: a start, a reset, a gap or a clock jump"


def bad_values(model: Model, readings: np.ndarray) -> str:
    """Take an observation and an action, end to end. Name what is unusable in them, if anything."""
    intake, width = model.detector.intake, model.obs.width
    bad = np.where(model.arrays["periods"] > 0, ~np.isfinite(readings), intake.bad(readings))
    for name, part in (("observation", readings[:width]), ("action", readings[width:])):
        if len(part) > 1 and np.isnan(part).all():
            return f"no {name}, or only NaN"
    names = [model.labels[channel] for channel in np.flatnonzero(bad)]
    return f"NaN, infinite or absurd value in {listing(names)}" if names else ""
