"""The surprise paper's method: a Gaussian forecast of the next observation, and its NLL."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from surprise_monitor.detector.kernel import Forecast, Kernel, decays

HIDDEN_LAYERS = 3
LOG_VARIANCE_RANGE = (-10.0, 2.0)
LAYER_NORM_EPSILON = 1e-5


class PaperKernel(Kernel):
    """It remembers one step and accumulates nothing. Its evidence is each channel's NLL."""

    statistic = "surprise"
    memory_decay = evidence_decay = decays((1,))

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().__init__(arrays)
        parts = ("weight", "bias", "norm_weight", "norm_bias")
        self._layers = [[arrays[f"hidden{n}_{p}"] for p in parts] for n in range(HIDDEN_LAYERS)]
        self._head, self._head_bias = arrays["head_weight"], arrays["head_bias"]
        self.features = len(self.obs_mean)

    def forecast(self, memory: np.ndarray) -> Forecast:
        x = memory[..., :-3]
        for weight, bias, norm_weight, norm_bias in self._layers:
            x = x.dot(weight) + bias
            x = x - x.mean(axis=-1, keepdims=True)
            x = x / np.sqrt((x * x).mean(axis=-1, keepdims=True) + LAYER_NORM_EPSILON)
            x = np.maximum(x * norm_weight + norm_bias, 0)
        heads = x.dot(self._head) + self._head_bias
        return heads[..., : self.features], heads[..., self.features :].clip(*LOG_VARIANCE_RANGE)

    def compare(self, obs: np.ndarray, forecast: Forecast) -> tuple[np.ndarray, np.ndarray]:
        mean, log_variance = forecast
        nll = 0.5 * (log_variance + np.square(obs - mean) * np.exp(-log_variance))
        return nll.sum(axis=-1), nll

    def expected(self, forecast: Forecast, scored: list[int]) -> tuple[np.ndarray, np.ndarray]:
        return forecast[0], np.exp(forecast[1] / 2)

    def strength(self, evidence: np.ndarray) -> np.ndarray:
        return np.asarray(evidence.sum(axis=-1))

    def blame(self, evidence: np.ndarray) -> np.ndarray:
        return evidence
