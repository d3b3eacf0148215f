"""What the fits of both networks share. It is NumPy alone, so that they run without torch."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

WARM_UP_STEPS = 50  # Adam's first estimates are rough
VARIANCE_DECAY = 0.99  # a hundred steps, since a whole fit takes only a few thousand
_TINY = 1e-10


def rate_at(step: int, steps: int, peak: float) -> float:
    """Return the learning rate, which warms up and then falls to 0. The first step is 1."""
    return peak * min(step / WARM_UP_STEPS, 1 - (step - 1) / steps)


class Adam:
    """The running means of one array's slopes, with no correction for their start at 0."""

    def __init__(self, weight: np.ndarray, momentum: float) -> None:
        self.mean, self._variance = np.zeros_like(weight), np.zeros_like(weight)
        self._momentum = momentum

    def direction(self, slope: np.ndarray) -> np.ndarray:
        self.mean += (1 - self._momentum) * (slope - self.mean)
        self._variance += (1 - VARIANCE_DECAY) * (slope * slope - self._variance)
        return np.asarray(self.mean / (np.sqrt(self._variance) + _TINY))


class Silu(NamedTuple):
    """A hidden layer's output, and the share of its input that it passed."""

    output: np.ndarray
    gate: np.ndarray

    @classmethod
    def of(cls, summed: np.ndarray) -> Silu:
        with np.errstate(over="ignore"):  # an infinity shuts the gate, as it should
            gate = 1 / (1 + np.exp(-summed))
        return cls(summed * gate, gate)

    def slope(self) -> np.ndarray:
        return np.asarray(self.gate + self.output * (1 - self.gate))
