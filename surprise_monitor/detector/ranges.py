"""The range that each channel may plausibly take."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from surprise_monitor.detector import kinds
from surprise_monitor.detector.intake import HUGE

WIDTHS = 3.0  # of the training range, beyond each end of it
STIR = 0.01  # of a kind's reach: less is a constant channel's jitter
TEMPERATURES = (-40.0, 125.0)  # Celsius: what automotive electronics are rated for
KELVIN, LEAST_KELVIN = 273.15, 200  # no robot starts that hot in Celsius
HOTTER = 1.2  # times the hottest seen, for a sensor in Fahrenheit or on a hot part
CHARGES = (-0.01, 101)  # empty as a share and full in per cent, with room for rounding
MORE_CHARGE = 10  # times the most seen, since training may have run on a low battery
VOLTAGE_SHARES = (0.65, 1.5)  # of those seen: a lithium cell runs from 4.2 V down to 2.8


def plausible(low: np.ndarray, high: np.ndarray, labels: Sequence[str]) -> np.ndarray:
    """Widen the ends of the training range into the range guard's, as [2, channels]."""
    ends = np.empty((2, len(labels)))
    for channel, kind in enumerate(map(kinds.kind_of, labels)):
        least, most = float(low[channel]), float(high[channel])
        size = max(abs(least), abs(most))
        margin = max(WIDTHS * (most - least), kind.reach)
        if kind is kinds.TEMPERATURE:
            zero = KELVIN if least > LEAST_KELVIN else 0.0
            ends[:, channel] = zero + TEMPERATURES[0], max(zero + TEMPERATURES[1], HOTTER * most)
        elif kind is kinds.VOLTAGE and least > 0:
            ends[:, channel] = VOLTAGE_SHARES[0] * least, VOLTAGE_SHARES[1] * most
        elif kind in kinds.SLOW:  # a charge as a share, in per cent or in any other unit
            empty = least - margin if least < 0 else 0
            ends[:, channel] = empty + CHARGES[0], max(CHARGES[1], MORE_CHARGE * size)
        else:
            margin = max(margin, size) if kind is kinds.UNKNOWN else margin
            ends[:, channel] = least - margin, most + margin
    return ends.clip(-HUGE, HUGE).astype(np.float32)


def stillness(constant: np.ndarray, labels: Sequence[str]) -> np.ndarray:
    """Return how far each channel may stray before a constant one counts as having moved."""
    reach = np.array([kinds.kind_of(label).reach for label in labels])
    return np.where(constant & (reach > 0), STIR * reach, HUGE).clip(0, HUGE).astype(np.float32)
