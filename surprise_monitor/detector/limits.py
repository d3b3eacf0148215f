"""How far today's robot may differ from the trained one, in physical units."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from surprise_monitor.detector.gauges import Gauge
from surprise_monitor.detector.intake import HUGE
from surprise_monitor.detector.methods.default import DEGREES_OF_FREEDOM
from surprise_monitor.errors import InputError, choose

# What a user can set. Strength and load are in per cent, and delay in ms.
LIMITS = {
    "strength": 14.0,  # one joint against the rest
    "strength_lost": 7.0,  # one joint or all, during a run
    "all_strength": 35.0,
    "offset": 0.05,  # rad
    "gyro_bias": 0.05,  # rad/s
    "sensor_offset": 1.0,  # standard deviations of the channel in training
    "delay": 5.0,
    "delay_gained": 2.0,
    "load": 30.0,
    "misfit": 2.5,  # times the usual size of one channel's misses, against the rest
    "all_misfit": 5.0,
}
# For each quantity: its limit, its limit during a run with the sign of a decline, and the most
# that it differs on an ordinary day.
_QUANTITIES: dict[str, tuple[str, str, int, float]] = {
    "strength": ("strength", "strength_lost", -1, 11.0),
    "all_strength": ("all_strength", "strength_lost", -1, 7.0),
    "offset": ("offset", "", 0, 0.03),
    "gyro_bias": ("gyro_bias", "", 0, 0.03),
    "sensor_offset": ("sensor_offset", "", 0, 0.6),
    "delay": ("delay", "delay_gained", 1, 2.0),
    "load": ("load", "", 0, 9.0),
    "misfit": ("misfit", "", 0, 1.8),
    "all_misfit": ("all_misfit", "", 0, 1.16),
}
_MISFITS = ("misfit", "all_misfit")
_WIDTHS = np.geomspace(1, 1e3, 200)  # a table to interpolate in


def checked(limits: Mapping[str, float]) -> dict[str, float]:
    for name, value in limits.items():
        choose("limit", name, LIMITS)
        least = 1 if name in _MISFITS else 0
        if not least < value < HUGE:
            raise InputError(f"the limit {name} must be above {least}, found {value:g}")
    return dict(limits)


def _spreads() -> np.ndarray:
    """Return how much the mean spread rises when misses are each of `_WIDTHS` times as large."""
    angles = (np.arange(500) + 0.5) * math.pi / 1000  # a Student-t miss is the tangent of one
    logs = np.log1p(np.outer(_WIDTHS, np.tan(angles)) ** 2)
    spreads = np.average(logs, axis=1, weights=np.cos(angles) ** (DEGREES_OF_FREEDOM - 1))
    return np.asarray(spreads - spreads[0])


def shown(gauge: Gauge, reading: float) -> float:
    """Return a reading in the unit of its limit."""
    return float(np.interp(reading, _spreads(), _WIDTHS)) if gauge.quantity in _MISFITS else reading


def bounds(gauges: Sequence[Gauge], limits: Mapping[str, float]) -> np.ndarray:
    """Return, as `Condition` takes them, how far each gauge may go down and up."""
    limits, spreads = LIMITS | checked(limits), _spreads()
    table = np.full((3, 2, len(gauges)), HUGE)
    for column, gauge in enumerate(gauges):
        limit, tighter, sign, ordinary = choose("quantity", gauge.quantity, _QUANTITIES)
        sizes = np.array([[limits[limit]], [ordinary]])
        if gauge.quantity in _MISFITS:  # fitting better than in training is no fault
            table[::2, 1:, column] = np.interp(sizes, _WIDTHS, spreads)
        else:
            table[::2, :, column] = sizes
        if tighter:
            table[1, int(sign > 0), column] = limits[tighter]
    return table
