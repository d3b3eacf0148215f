"""Fit how the default method weighs its evidence, on steps that the forecast has not seen."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector.batch import accumulate
from surprise_monitor.detector.evidence_kernel import EVIDENCE_STEPS, EvidenceKernel
from surprise_monitor.training.dataset import Run, stretches

COMMAND_DAMPING = 1.0  # per squared standard deviation of a command's jump
START_DAMPING = 8.0
GAP_DAMPING = 1.0
SHRINKAGE_STEPS = 30.0
_THINNING = 3


class Misfit(NamedTuple):
    """How a forecast missed one fold, as [T, ...]. Bias features are in channel coordinates."""

    surprise: np.ndarray
    features: np.ndarray
    damping: np.ndarray
    scored: np.ndarray
    entry: np.ndarray
    link: np.ndarray


def jump_weights(commands: Sequence[int], channels: int, novelty: float) -> np.ndarray:
    """Return the map from memory to the recent jumps that damp the evidence.

    Just after a new command, a cold start or a gap, a robot is in states that training rarely
    shows, and most false alarms fall there. Nothing that a fault changes can damp the evidence.
    """
    settle = 1 - EvidenceKernel.memory_decay[:, 0]
    gap, start = channels - 2, channels - 1
    sources = [(channel, 2, COMMAND_DAMPING) for channel in commands]
    sources += [(start, 2, START_DAMPING), (gap, 1, GAP_DAMPING)]
    weights = np.zeros((len(settle), channels, len(sources) + len(commands)), np.float32)
    weights[0, commands, range(len(sources), weights.shape[2])] = novelty**0.5
    for column, (channel, row, damping) in enumerate(sources):
        present = channel if channel < channels - 3 else channels - 3
        scale = damping**0.5 / (settle[row] if channel == gap else 1)
        weights[0, present, column] = scale
        weights[row, channel, column] = -scale * settle[row]
    return weights.reshape(-1, weights.shape[2])


def unweighted(arrays: dict[str, np.ndarray]) -> EvidenceKernel:
    """Return a kernel that can forecast, before its evidence has been fitted."""
    return EvidenceKernel({"feature_mean": np.zeros(0), "whitening": np.zeros(0)} | arrays)


def measure(run: Run, arrays: dict[str, np.ndarray], scored: list[int]) -> Misfit:
    kernel, pieces = unweighted(arrays), []
    for stretch in stretches(run, arrays, kernel.memory_decay):
        forecast = kernel.forecast(stretch.memory)
        surprise, features = kernel.misfit(stretch.obs, forecast)
        features[:, : len(scored)] = features[:, : len(scored)] @ kernel.mix[scored].T
        pieces.append((surprise, features, forecast[3], stretch.scored, stretch.entry))
    return Misfit._make([*map(np.concatenate, zip(*pieces, strict=True)), run.link])


def _sums(misfit: Misfit, mean: np.ndarray) -> np.ndarray:
    """Return the leaky sums of the features, as [T, time scales, features]."""
    drive = (misfit.features - mean) / misfit.damping
    drive = np.repeat(drive[:, None], len(EVIDENCE_STEPS), axis=1)
    start, decay = np.zeros_like(drive[:1]), EvidenceKernel.evidence_decay
    return accumulate(start, drive, decay, misfit.scored[:, None], misfit.entry[:, None])[:, 0]


class Weighting:
    """The features' nominal mean, and a whitening for each time scale and group of features."""

    def __init__(self, misfits: Sequence[Misfit]) -> None:
        features = np.concatenate([m.features[m.scored] for m in misfits])
        weights = 1 / np.concatenate([m.damping[m.scored, 0] for m in misfits])
        self.mean = np.average(features, axis=0, weights=weights.astype(float)).astype(np.float32)
        sums = np.concatenate([_sums(m, self.mean)[m.scored][::_THINNING] for m in misfits])
        channels = len(self.mean) // 2
        self.whitening = np.zeros((len(EVIDENCE_STEPS), 2 * channels, 2 * channels), np.float32)
        for scale, steps in enumerate(EVIDENCE_STEPS):
            independent = len(features) / (2 * steps)
            for group, correlated in ((slice(channels), True), (slice(channels, None), False)):
                values = sums[:, scale, group]
                shrinkage = channels / (channels + independent * SHRINKAGE_STEPS) if correlated else 1
                self.whitening[scale, group, group] = _whitening(values, shrinkage)

    def evidence(self, misfit: Misfit) -> np.ndarray:
        whitened = _sums(misfit, self.mean).transpose(1, 0, 2) @ self.whitening
        return np.hstack(list(whitened))

    def arrays(self, mix: np.ndarray, scales: np.ndarray) -> dict[str, np.ndarray]:
        """Return the kernel's arrays, given the scored rows of its mix and each group's scale."""
        whitening = np.hstack(list(self.whitening)) / np.repeat(scales, len(mix))
        to_channels = np.eye(len(self.mean))
        to_channels[: len(mix), : len(mix)] = mix.T
        return {
            "feature_mean": np.linalg.solve(to_channels.T, self.mean).astype(np.float32),
            "whitening": (to_channels @ whitening).astype(np.float32),
        }


def _whitening(values: np.ndarray, shrinkage: float) -> np.ndarray:
    """Return the whitening that keeps each output closest to its own channel."""
    moments = values.T.astype(float) @ values / len(values)
    spread = np.sqrt(np.diag(moments)) + 1e-9
    variances, axes = np.linalg.eigh(moments / np.outer(spread, spread))
    variances = (1 - shrinkage) * variances + shrinkage + 1e-3
    return np.asarray((axes / np.sqrt(variances)) @ axes.T / spread[:, None], np.float32)
