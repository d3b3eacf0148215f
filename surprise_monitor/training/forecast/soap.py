"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each weight matrix's gradients.

Libraries have it only for torch, where it takes twice as long and does no better. Plain Adam comes
close on simulated data, but not on every real log. `benchmarks/optimisers.py` compares them.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from surprise_monitor.training.descent import VARIANCE_DECAY, Adam

MOMENTUM = 0.95  # as its authors have it
# The bases turn slowly and cost most, so they follow the last 100 steps, and only now and then.
BASIS_DECAY, COVARIANCE_EVERY, BASIS_EVERY = 0.98, 2, 20


class _RotatedAdam(Adam):
    """For a stack of matrices. The momentum stays in the eigenbasis, which saves two products."""

    def __init__(self, weight: np.ndarray) -> None:
        super().__init__(weight, MOMENTUM)
        self._covariances = [np.zeros((len(weight), n, n), np.float32) for n in weight.shape[1:]]
        self._bases: list[np.ndarray] = []
        self._steps = 0

    def direction(self, slope: np.ndarray) -> np.ndarray:
        self._steps += 1
        if (self._steps - 1) % COVARIANCE_EVERY == 0:
            flipped = slope.swapaxes(1, 2).copy()
            products = slope @ flipped, flipped @ slope
            for covariance, product in zip(self._covariances, products, strict=True):
                covariance *= BASIS_DECAY
                covariance += product
        if not self._bases:
            self._bases = [np.linalg.eigh(one)[1][..., ::-1].copy() for one in self._covariances]
        elif self._steps % BASIS_EVERY == 0:
            momentum = self._back(self.mean)
            pairs = zip(self._covariances, self._bases, strict=True)
            self._bases = [np.linalg.qr(covariance @ basis)[0] for covariance, basis in pairs]
            self.mean = self._rotated(momentum)
        return self._back(super().direction(self._rotated(slope)))

    def _rotated(self, stack: np.ndarray) -> np.ndarray:
        return np.asarray(self._bases[0].swapaxes(1, 2) @ stack @ self._bases[1])

    def _back(self, stack: np.ndarray) -> np.ndarray:
        return np.asarray(self._bases[0] @ stack @ self._bases[1].swapaxes(1, 2))


class Soap:
    """Changes the weights in place. All but stacks of matrices get plain Adam, with no decay."""

    def __init__(self, weights: Sequence[np.ndarray], weight_decay: float) -> None:
        self._weights, self._weight_decay, self._steps = weights, weight_decay, 0
        self._states = [
            _RotatedAdam(one) if one.ndim == 3 else Adam(one, MOMENTUM) for one in weights
        ]

    def step(self, slopes: Sequence[np.ndarray], rate: float) -> None:
        self._steps += 1
        correction = (1 - VARIANCE_DECAY**self._steps) ** 0.5 / (1 - MOMENTUM**self._steps)
        for weight, slope, state in zip(self._weights, slopes, self._states, strict=True):
            if weight.ndim == 3:
                weight *= 1 - rate * self._weight_decay
            weight -= rate * correction * state.direction(slope)
