"""Read the sizes of the ways, and the gauges, off the mean of the clues."""

from __future__ import annotations

import numpy as np

from surprise_monitor.detector.gauges import Gauge
from surprise_monitor.detector.intake import Arrays
from surprise_monitor.detector.methods.default import TAIL_EXPONENT, DefaultMethod
from surprise_monitor.training.evidence.ways import Ways
from surprise_monitor.training.layout import Layout
from surprise_monitor.training.steps import Steps

FIT_RIDGE = 0.03  # ways that look alike would otherwise take large sizes that cancel
# How much each quantity may be expected to differ, in its gauge's unit.
PRIORS = {
    "strength": 15.0,
    "all_strength": 15.0,
    "delay": 5.0,
    "load": 10.0,
    "offset": 0.02,
    "gyro_bias": 0.03,
    "sensor_offset": 0.1,
}
OTHER_NATS = 0.003  # per step, of each difference that no gauge stands for
LEAST_RESOLUTION = 0.3  # a gauge that shows less of its own quantity cannot tell
SLOPE_PER_CLUE = 2 * TAIL_EXPONENT  # a clue is the likelihood's slope over this
OWN_NOISE = 0.01  # of each clue's variance is its own, so that no mix of them looks exact
MOST_TRUST = 0.3  # the quantile that caps a joint's weight, so that no weak one sways the whole


def sensitivity(steps: Steps, arrays: Arrays, layout: Layout, ways: Ways) -> np.ndarray:
    """Return how a unit of each way moves the mean of each way's clue, as [ways, clues]."""
    method, scored = DefaultMethod(arrays), layout.scored
    response, total = (ways.response @ method.mix[scored]).astype(np.float32), 0.0
    features = np.tanh(np.hstack(steps) @ ways.features).astype(np.float32)
    forecast = method.forecast(steps.memory)
    precision = np.exp(forecast.log_precision)
    squares = np.square(method.miss(steps.obs, forecast) * precision)
    slope = np.maximum(1 - squares, 0) / np.square(1 + squares)
    curvature = slope * precision * np.minimum(precision, arrays["clue_caps"][0])
    curvature *= layout.fresh(steps)
    fresh = layout.fresh(steps)[:, ways.owners]
    for channel, reach in enumerate(response.T):
        moments = (features.T * curvature[:, channel]) @ (features * fresh)
        total = total + np.outer(reach, reach) * moments
    return np.asarray(total / np.maximum(fresh.sum(axis=0), 1), float)


def fit_matrix(moves: np.ndarray) -> np.ndarray:
    """Return the map from the mean clues to the sizes of the ways, as [clues, ways]."""
    return np.linalg.inv(moves + np.diag(FIT_RIDGE * np.diag(moves) + 1e-12))


def read_gauges(
    ways: Ways, moves: np.ndarray, steps: float
) -> tuple[list[Gauge], np.ndarray, np.ndarray]:
    """Return the gauges that can tell, and the map to them from a mean over this many steps.

    Also return how far each may be led astray by a difference of one nat a step, of any kind.
    """
    quantities = np.array([gauge.quantity for gauge in ways.gauges])
    prior = np.square([PRIORS[quantity] for quantity in quantities])
    effects, curvature = ways.causes @ moves, (moves + moves.T) / 2
    diagonal = np.diag(moves)
    others = moves.T @ (moves / (SLOPE_PER_CLUE * diagonal[:, None] + 1e-12)) * 2 * OTHER_NATS
    own = np.diag(OWN_NOISE * diagonal + 1e-12)
    noise = (curvature + own) / (SLOPE_PER_CLUE * steps) + others
    maps = np.linalg.solve(effects.T @ (effects * prior[:, None]) + noise, effects.T * prior)
    if (each := quantities == "strength").any():
        # Each joint is told against the others, and what they share goes to the whole robot.
        whole = quantities.tolist().index("all_strength")
        totals = maps[:, each] + maps[:, [whole]]
        trust = 1 / np.einsum("ck,ck->k", totals, noise @ totals)
        trust = np.minimum(trust, np.quantile(trust, MOST_TRUST))
        maps[:, whole] = totals @ trust / trust.sum()
        maps[:, each] = totals - maps[:, [whole]]
    resolution = np.einsum("kc,ck->k", effects, maps)
    kept = np.flatnonzero(resolution > LEAST_RESOLUTION)
    maps = maps[:, kept] / resolution[kept]
    variances = np.einsum("ck,ck->k", maps, others @ maps) / (OTHER_NATS * len(moves))
    return [ways.gauges[n] for n in kept], maps, np.sqrt(variances)
