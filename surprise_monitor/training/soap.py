"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each weight matrix's gradients.

On these small regressions it reaches a clearly lower loss than AdamW in the same time, and torch
does not ship it.
"""

from __future__ import annotations

from collections.abc import Iterable

import torch

MOMENTUM, VARIANCE_DECAY, BASIS_DECAY = 0.95, 0.99, 0.98
BASIS_EVERY = 20


class _Slot:
    """The optimiser's state for one parameter. All but a stack of matrices get plain Adam."""

    def __init__(self, parameter: torch.Tensor) -> None:
        self.parameter = parameter
        self.momentum, self.variance = torch.zeros_like(parameter), torch.zeros_like(parameter)
        sides = parameter.shape[1:] if parameter.ndim == 3 else ()
        self.covariances = [parameter.new_zeros(len(parameter), size, size) for size in sides]
        self.bases: list[torch.Tensor] = []

    def direction(self, gradient: torch.Tensor, step: int) -> torch.Tensor:
        momentum = self.momentum.lerp_(gradient, 1 - MOMENTUM)
        if self.covariances:
            self._track_bases(gradient, step)
            left, right = self.bases
            gradient, momentum = left.mT @ gradient @ right, left.mT @ momentum @ right
        self.variance.mul_(VARIANCE_DECAY).addcmul_(gradient, gradient, value=1 - VARIANCE_DECAY)
        direction = momentum / (self.variance.sqrt() + 1e-10)
        return self.bases[0] @ direction @ self.bases[1].mT if self.bases else direction

    def _track_bases(self, gradient: torch.Tensor, step: int) -> None:
        if step % 2:
            for covariance, side in zip(self.covariances, (gradient, gradient.mT), strict=True):
                covariance.baddbmm_(side, side.mT, beta=BASIS_DECAY)
        if not self.bases:
            self.bases = [
                torch.linalg.eigh(c.double())[1].float().flip(2) for c in self.covariances
            ]
        elif step % BASIS_EVERY == 0:
            pairs = zip(self.covariances, self.bases, strict=True)
            self.bases = [torch.linalg.qr(covariance @ basis)[0] for covariance, basis in pairs]


class Soap:
    def __init__(self, parameters: Iterable[torch.Tensor], weight_decay: float) -> None:
        self._slots = [_Slot(parameter) for parameter in parameters]
        self._weight_decay, self._steps = weight_decay, 0

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Apply the gradients and clear them."""
        self._steps += 1
        correction = (1 - VARIANCE_DECAY**self._steps) ** 0.5 / (1 - MOMENTUM**self._steps)
        for slot in self._slots:
            parameter = slot.parameter
            if parameter.grad is None:
                continue
            direction = slot.direction(parameter.grad, self._steps)
            if slot.covariances:
                parameter.mul_(1 - rate * self._weight_decay)
            parameter.add_(direction, alpha=-rate * correction)
            parameter.grad = None
