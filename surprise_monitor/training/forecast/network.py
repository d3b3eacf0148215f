"""The network that forecasts what the ridge regression misses: its loss, and the loss's slopes.

At this size a step in NumPy takes half as long as in torch, so the slopes are written out. The
tests check them against torch's.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surprise_monitor.detector.methods.default import DEGREES_OF_FREEDOM, TAIL_EXPONENT
from surprise_monitor.training.descent import Silu
from surprise_monitor.training.forecast.examples import Examples
from surprise_monitor.training.forecast.recipe import Recipe

LOG_SCALE_RANGE = (-4.0, 2.5)  # about the ridge regression's miss
HEAD_GAIN = 0.1  # so that training starts from the ridge regression's forecast


class Weights(NamedTuple):
    """A layer is [members, outputs, inputs], and its bias [members, outputs].

    Attributes:
        first: The first hidden layer, and after it a linear part of the forecast.
        head: The rest of the forecast's centre, and after it the logarithm of its scale.
        mix: What is added to the identity, to decorrelate the misses. The members share it, so
            that their forecasts can be averaged.
        days: A row of biases on `first` for each long run. The stored forecast leaves them at 0.
            Without them it would learn to tell the day from its memory, and would adapt to a fault
            in the same way.
    """

    first: np.ndarray
    first_bias: np.ndarray
    second: np.ndarray
    second_bias: np.ndarray
    head: np.ndarray
    head_bias: np.ndarray
    mix: np.ndarray
    days: np.ndarray


class _Pass(NamedTuple):
    """A batch on its way through, as [members, units, rows]. `z` is the mixed miss in scales."""

    of_day: np.ndarray
    first: Silu
    second: Silu
    miss: np.ndarray
    log_scale: np.ndarray
    precision: np.ndarray
    z: np.ndarray


class Ensemble:
    """Its batches are [members, rows, ...]. The loss is a Student-t's, less its constant."""

    def __init__(
        self, recipe: Recipe, examples: Examples, repeaters: np.ndarray, rng: np.random.Generator
    ) -> None:
        hidden, inputs, outputs = recipe.hidden, examples.inputs.shape[1], len(repeaters)

        def layer(units: int, width: int) -> tuple[np.ndarray, np.ndarray]:
            drawn = rng.uniform(-1, 1, (recipe.members, units, width + 1)) / width**0.5
            return drawn[..., :-1].astype(np.float32), drawn[..., -1].astype(np.float32)

        self.weights = Weights(
            *layer(hidden + outputs, inputs),
            *layer(hidden, hidden),
            *layer(2 * outputs, hidden),
            mix=np.zeros((1, outputs, outputs), np.float32),
            days=np.zeros((examples.day.max(), hidden + outputs), np.float32),
        )
        self.weights.first[:, hidden:] = self.weights.first_bias[:, hidden:] = 0
        self.weights.head[:] *= HEAD_GAIN
        self.hidden, self._identity = hidden, np.eye(outputs, dtype=np.float32)
        self._days = 1 + np.arange(len(self.weights.days))
        # A channel that holds its samples stays out of the mix, so that those can be left out.
        self._mixable = np.outer(~repeaters, ~repeaters)

    def mixing(self) -> np.ndarray:
        return np.asarray(self.weights.mix[0] * self._mixable + self._identity)

    def loss(self, batch: Examples) -> float:
        """Return the mean negative log-likelihood per channel."""
        found, mixing = self._forward(batch), self.mixing()
        nll = TAIL_EXPONENT * np.log(1 + found.z * found.z / DEGREES_OF_FREEDOM) + found.log_scale
        volume = np.linalg.slogdet(mixing)[1] / len(mixing)
        return float((nll * _flipped(batch.fresh)).mean() - volume)

    def slopes(self, batch: Examples) -> Weights:
        """Return the slope of the loss on each weight."""
        found, weights, mixing = self._forward(batch), self.weights, self.mixing()
        z, (least, most) = found.z, LOG_SCALE_RANGE
        counts = np.multiply(_flipped(batch.fresh), np.float32(1 / z.size), order="C")
        on_z = z / (DEGREES_OF_FREEDOM + z * z) * (2 * TAIL_EXPONENT) * counts
        on_scale = (counts - on_z * z) * ((found.log_scale > least) & (found.log_scale < most))
        on_mixed = on_z * found.precision
        on_centre = -mixing.T @ on_mixed
        on_head = np.concatenate([on_centre, on_scale], axis=1)
        on_second = (_flipped(weights.head) @ on_head) * found.second.slope()
        on_hidden = (_flipped(weights.second) @ on_second) * found.first.slope()
        on_first = np.concatenate([on_hidden, on_centre], axis=1)
        on_mix = (on_mixed @ _flipped(found.miss)).sum(axis=0, keepdims=True)
        on_mix -= np.linalg.inv(mixing).T / len(mixing)
        return Weights(
            *_on_layer(on_first, batch.inputs),
            *_on_layer(on_second, _flipped(found.first.output)),
            *_on_layer(on_head, _flipped(found.second.output)),
            mix=on_mix * self._mixable,
            days=_centred((found.of_day @ _flipped(on_first)).sum(axis=0)),
        )

    def _forward(self, batch: Examples) -> _Pass:
        weights, outputs = self.weights, len(self._identity)
        summed = _affine(weights.first, weights.first_bias, _flipped(batch.inputs))
        of_day = (batch.day[:, None] == self._days[:, None]).astype(np.float32)
        if len(self._days):
            summed += _centred(weights.days).T @ of_day
        first = Silu.of(summed[:, : self.hidden])
        second = Silu.of(_affine(weights.second, weights.second_bias, first.output))
        head = _affine(weights.head, weights.head_bias, second.output)
        miss = _flipped(batch.targets) - (head[:, :outputs] + summed[:, self.hidden :])
        log_scale = head[:, outputs:].clip(*LOG_SCALE_RANGE)
        precision = np.exp(-log_scale)
        z = self.mixing() @ miss * precision
        return _Pass(of_day, first, second, miss, log_scale, precision, z)


def _centred(days: np.ndarray) -> np.ndarray:
    return np.asarray(days - days.sum(axis=0) / max(len(days), 1))


def _flipped(stack: np.ndarray) -> np.ndarray:
    return stack.swapaxes(-1, -2)


def _affine(layer: np.ndarray, bias: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    summed = layer @ inputs
    summed += bias[..., None]
    return np.asarray(summed)


def _on_layer(on_outputs: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return on_outputs @ inputs, on_outputs @ np.ones(on_outputs.shape[-1], np.float32)
