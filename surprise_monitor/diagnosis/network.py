"""A small network that tells some channels from others."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surprise_monitor.detector.intake import Arrays
from surprise_monitor.detector.methods.default import silu_of_twice


def silu(values: np.ndarray) -> np.ndarray:
    return silu_of_twice(values / 2)


class Network(NamedTuple):
    """Each output is a sum of its `own` inputs and a constant, with weights that the rest set.

    A joint's torque is much like that: its own acceleration, times an inertia that depends on the
    pose and on which feet are down. Each matrix's last row is its bias.

    Attributes:
        own: The inputs of each output, as [outputs, terms].
    """

    first: np.ndarray
    second: np.ndarray
    head: np.ndarray
    own: np.ndarray

    @classmethod
    def of(cls, arrays: Arrays, name: str) -> Network:
        *layers, own = (arrays[f"{name}_{part}"] for part in cls._fields)
        return cls._make([*layers, own.astype(int)])

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        return {f"{name}_{part}": array for part, array in self._asdict().items()}

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        hidden = silu(affine(silu(affine(inputs, self.first)), self.second))
        terms = self.terms(inputs)
        return np.asarray((affine(hidden, self.head).reshape(terms.shape) * terms).sum(axis=1))

    def terms(self, inputs: np.ndarray) -> np.ndarray:
        """Return what the head's outputs multiply, as [T, 1 + terms, outputs]."""
        ones = np.ones((len(inputs), 1, len(self.own)), np.float32)
        return np.concatenate([ones, inputs[:, self.own.T]], axis=1)


def affine(inputs: np.ndarray, layer: np.ndarray) -> np.ndarray:
    return np.asarray(inputs @ layer[:-1] + layer[-1])
