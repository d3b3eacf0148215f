"""The surprise paper's method: a Gaussian forecast of the next observation, and its NLL."""

from __future__ import annotations

import numpy as np

from surprise_monitor.detector.engine import Value
from surprise_monitor.detector.intake import Arrays
from surprise_monitor.detector.memory import MARKERS, decays
from surprise_monitor.detector.methods.method import Forecast, Method

# These are the paper's, and torch's default.
HIDDEN_LAYERS = 3
LOG_VARIANCE_RANGE = (-10.0, 2.0)
LAYER_NORM_EPSILON = 1e-5


class PaperMethod(Method):
    """It remembers one step and accumulates nothing. Its evidence is each channel's NLL."""

    statistic = "surprise"
    memory_decay = decays((1,))

    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        parts = ("weight", "bias", "norm_weight", "norm_bias")
        self._layers = [[arrays[f"hidden{n}_{p}"] for p in parts] for n in range(HIDDEN_LAYERS)]
        self._head, self._head_bias = arrays["head_weight"], arrays["head_bias"]
        self._width = len(arrays["obs_mean"])

    def forecast(self, memory: Value) -> Forecast:
        x = memory[..., :-MARKERS]
        for weight, bias, norm_weight, norm_bias in self._layers:
            x = x.dot(weight) + bias
            x = x - x.mean(axis=-1, keepdims=True)
            x = x / np.sqrt((x * x).mean(axis=-1, keepdims=True) + LAYER_NORM_EPSILON)
            x = np.maximum(x * norm_weight + norm_bias, 0)
        heads = x.dot(self._head) + self._head_bias
        log_variance = heads[..., self._width :].clip(*LOG_VARIANCE_RANGE)
        return Forecast(heads[..., : self._width], log_variance * -0.5)

    def nll(self, obs: Value, forecast: Forecast) -> Value:
        miss = (obs - forecast.centre) * np.exp(forecast.log_precision)
        return 0.5 * miss * miss - forecast.log_precision

    def expected(self, forecast: Forecast, scored: list[int]) -> tuple[np.ndarray, np.ndarray]:
        return forecast.centre, np.exp(-forecast.log_precision)
