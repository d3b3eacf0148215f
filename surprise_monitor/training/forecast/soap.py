"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each weight matrix's gradients."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

MOMENTUM, VARIANCE_DECAY = 0.95, 0.99  # as usual for SOAP and small batches
# The bases turn slowly and cost most, so they follow the last 100 steps, and only now and then.
BASIS_DECAY, COVARIANCE_EVERY, BASIS_EVERY = 0.98, 2, 20
_TINY = 1e-10


class _Adam:
    def __init__(self, weight: np.ndarray) -> None:
        self.momentum, self._variance = np.zeros_like(weight), np.zeros_like(weight)

    def direction(self, slope: np.ndarray, step: int) -> np.ndarray:
        self.momentum += (1 - MOMENTUM) * (slope - self.momentum)
        self._variance += (1 - VARIANCE_DECAY) * (slope * slope - self._variance)
        return np.asarray(self.momentum / (np.sqrt(self._variance) + _TINY))


class _RotatedAdam(_Adam):
    """For a stack of matrices. The momentum stays in the eigenbasis, which saves two products."""

    def __init__(self, weight: np.ndarray) -> None:
        super().__init__(weight)
        self._covariances = [np.zeros((len(weight), n, n), np.float32) for n in weight.shape[1:]]
        self._bases: list[np.ndarray] = []

    def direction(self, slope: np.ndarray, step: int) -> np.ndarray:
        if (step - 1) % COVARIANCE_EVERY == 0:
            flipped = slope.swapaxes(1, 2).copy()
            products = slope @ flipped, flipped @ slope
            for covariance, product in zip(self._covariances, products, strict=True):
                covariance *= BASIS_DECAY
                covariance += product
        if not self._bases:
            self._bases = [np.linalg.eigh(one)[1][..., ::-1].copy() for one in self._covariances]
        elif step % BASIS_EVERY == 0:
            momentum = self._back(self.momentum)
            pairs = zip(self._covariances, self._bases, strict=True)
            self._bases = [np.linalg.qr(covariance @ basis)[0] for covariance, basis in pairs]
            self.momentum = self._rotated(momentum)
        return self._back(super().direction(self._rotated(slope), step))

    def _rotated(self, stack: np.ndarray) -> np.ndarray:
        return np.asarray(self._bases[0].swapaxes(1, 2) @ stack @ self._bases[1])

    def _back(self, stack: np.ndarray) -> np.ndarray:
        return np.asarray(self._bases[0] @ stack @ self._bases[1].swapaxes(1, 2))


class Soap:
    """Changes the weights in place. All but stacks of matrices get plain Adam, with no decay."""

    def __init__(self, weights: Sequence[np.ndarray], weight_decay: float) -> None:
        self._weights, self._weight_decay, self._steps = weights, weight_decay, 0
        self._states = [_RotatedAdam(one) if one.ndim == 3 else _Adam(one) for one in weights]

    def step(self, slopes: Sequence[np.ndarray], rate: float) -> None:
        self._steps += 1
        correction = (1 - VARIANCE_DECAY**self._steps) ** 0.5 / (1 - MOMENTUM**self._steps)
        for weight, slope, state in zip(self._weights, slopes, self._states, strict=True):
            if weight.ndim == 3:
                weight *= 1 - rate * self._weight_decay
            weight -= rate * correction * state.direction(slope, self._steps)
