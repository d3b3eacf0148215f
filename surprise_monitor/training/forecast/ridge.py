"""Whiten the memory, and take its best linear forecast off the targets."""

from __future__ import annotations

import numpy as np

from surprise_monitor.detector.methods.default import DefaultMethod
from surprise_monitor.training.forecast.examples import Examples

MISS_FLOOR = 1e-3  # of a channel's spread; no real sensor is forecast more finely
LEAST_SPREAD = 1e-5  # an input with less is a constant and float32's rounding
PENALTY = 1e-3  # only keeps the solution finite, since the whitening has a floor
ENOUGH_ROWS = 100_000  # more would not change a linear fit
_ROWS_AT_ONCE = 8192  # bounds the temporary arrays


class Ridge:
    """A linear forecast from those entries of the memory that are visible, and vary.

    Attributes:
        whiten: From the memory, less its `mean`, to the inputs.
        weight, offset: From those to the targets.
        miss: The usual size of what they leave.
    """

    def __init__(self, examples: Examples, visible: np.ndarray, floor: float) -> None:
        every = max(len(examples.inputs) // ENOUGH_ROWS, 1)
        memory, targets, fresh = (array[::every].astype(float) for array in examples[:3])
        # What matters in a longer memory is how far it lies from the present step.
        contrast = np.diag(1 - DefaultMethod.memory_decay.astype(float))
        contrast[0, 1:] = -1
        basis = np.kron(contrast, np.eye(visible.shape[1]))
        self.mean, self.offset = memory.mean(axis=0), targets.mean(axis=0)
        memory -= self.mean
        targets -= self.offset
        gram = memory.T @ memory
        spread = np.sqrt(np.einsum("ik,ik->k", basis, gram @ basis).clip(0) / len(memory))
        kept = visible.ravel() & (spread > LEAST_SPREAD)
        basis = basis[:, kept] / spread[kept]
        variances, axes = np.linalg.eigh(basis.T @ gram @ basis / len(memory))
        self.whiten = basis @ (axes / np.sqrt(variances.clip(0) + floor)) @ axes.T
        gram = self.whiten.T @ gram @ self.whiten + PENALTY * np.eye(len(variances))
        self.weight = np.linalg.solve(gram, self.whiten.T @ (memory.T @ targets))
        squares = np.square(targets - memory @ (self.whiten @ self.weight)) * fresh
        self.miss = np.maximum(np.sqrt(squares.sum(axis=0) / (fresh.sum(axis=0) + 1)), MISS_FLOOR)

    def remainder(self, examples: Examples) -> Examples:
        """Return the whitened inputs, and the misses in units of their usual size.

        It overwrites the examples, because their memory is by far the largest array in training.
        The inputs are narrower, so they only cover rows that have been read.
        """
        memory, targets = examples.inputs, examples.targets
        mean, whiten, weight = (a.astype(np.float32) for a in (self.mean, self.whiten, self.weight))
        inputs = memory.reshape(-1)[: len(memory) * len(weight)].reshape(len(memory), len(weight))
        for start in range(0, len(memory), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            inputs[rows] = (memory[rows] - mean) @ whiten
            targets[rows] = (targets[rows] - self.offset - inputs[rows] @ weight) / self.miss
        return examples._replace(inputs=inputs)
