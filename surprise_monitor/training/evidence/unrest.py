"""Set how the evidence is blunted where today's robot is forecast worse than the trained one."""

from __future__ import annotations

import numpy as np

from surprise_monitor.detector.intake import Arrays
from surprise_monitor.training.evidence.gauging import GaugeSet
from surprise_monitor.training.evidence.trust import HeldOutReadings

# Evidence is blunted by these times the rise in a channel's own mean spread, and in all channels'.
# The second is larger because a fault raises few channels, and must not blunt its own evidence.
OWN_UNREST, SHARED_UNREST = 5.0, 20.0
UNREST_IN_PULLS = 0.6  # a pull is bounded, so it grows noisier more slowly than a spread
USUAL_UNREST = 1.5  # times the rise that training showed counts as none
LEAST_OWN, LEAST_SHARED = 0.08, 0.025  # nor does an ordinary day's, in one channel and in all


def usual_unrest(board: GaugeSet, seen: HeldOutReadings, count: int) -> np.ndarray:
    """Return how far each channel's mean spread, and all channels', may rise and blunt nothing."""
    misfits = seen.whole[:, [gauge.quantity.endswith("misfit") for gauge in board.gauges]]
    spreads = misfits[:, :1]
    if count > 1:
        spreads = spreads + misfits[:, 1:] * (count - 1) / count
    sizes = np.sqrt(np.square(np.hstack([spreads, misfits[:, :1]])).mean(axis=0))
    least = np.append(np.full(count, LEAST_OWN), LEAST_SHARED)
    return np.maximum(USUAL_UNREST * sizes, least)


def blunting(arrays: Arrays) -> np.ndarray:
    """Return how any further rise blunts each entry of the evidence."""
    blame = arrays["evidence_blame"]
    of_spread = np.append(arrays["evidence_floor"] == 0, np.ones(blame.shape[1], bool))
    weights = np.vstack([OWN_UNREST * blame.T, np.full(len(blame), SHARED_UNREST)])
    return weights * np.where(of_spread, 1, UNREST_IN_PULLS)
