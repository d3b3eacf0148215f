"""Fold the efforts' check into the arrays of `detector.strengths`."""

from __future__ import annotations

import numpy as np

from surprise_monitor.detector.intake import Arrays, Intake
from surprise_monitor.diagnosis.mechanics import HISTORY, OBEDIENT, Mechanics
from surprise_monitor.diagnosis.motors import NONE
from surprise_monitor.diagnosis.network import Network, affine

# A joint is left to the forecast if its efforts are under this share of the largest, since a day's
# friction would outweigh them, or if the check misses by this share of them.
LIGHTEST, MOST_MISSED = 0.13, 0.3
LEAST_MOTORS = 3  # each is told against the others
_PROBE = 0.01  # small enough that no input is clipped


def clear_motors(mechanics: Mechanics, arrays: Arrays) -> np.ndarray:
    """Return the motors that the check tells better than the forecast, which sees any torque."""
    motors, sizes = mechanics.motors, mechanics.effort_size
    retuned = (motors.gain != NONE) & (Intake(arrays).gain[motors.gain] > 0)
    clear = (sizes > LIGHTEST * sizes.max(initial=0)) & ~retuned & (motors.torque == NONE)
    clear &= mechanics.effort_scale < MOST_MISSED * mechanics.effort_spread
    clear &= motors.obedience > OBEDIENT
    chosen = np.flatnonzero(clear)
    return chosen if len(chosen) >= LEAST_MOTORS else chosen[:0]


def folded(mechanics: Mechanics, arrays: Arrays, chosen: np.ndarray) -> dict[str, np.ndarray]:
    """All before the first hidden layer is affine in three normalised steps, so it is probed."""
    intake, network = Intake(arrays), Network.of(arrays, "effort")
    size = (HISTORY + 1) * len(intake.mean)
    probes = np.vstack([_PROBE * np.eye(size), np.zeros(size)]).reshape(size + 1, HISTORY + 1, -1)
    spreads = (intake.gain > 0) / np.maximum(intake.gain, 1e-30)
    values = (probes[:, ::-1] * spreads + intake.mean).reshape(-1, len(spreads))
    rows = np.arange(HISTORY, len(values), HISTORY + 1)
    inputs = mechanics.inputs(values, rows)[0]
    efforts = mechanics.motors.terms(values[rows - 1], values[rows]).effort
    first = np.hstack(
        [
            affine(inputs, network.first) / 2,
            ((efforts - mechanics.effort_mean) / mechanics.effort_spread)[:, chosen],
            network.terms(inputs)[..., chosen].reshape(len(rows), -1),
        ]
    )
    first[:-1] = (first[:-1] - first[-1]) / _PROBE
    head = network.head.reshape(len(network.head), -1, len(network.own))[..., chosen]
    # The network's caution makes it need too little of any effort, which must not read as weakness.
    head = head.reshape(len(head), -1) * np.tile(arrays["effort_caution"][chosen], head.shape[1])
    return {"strength_first": first, "strength_second": network.second / 2, "strength_head": head}
