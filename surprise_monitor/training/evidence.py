"""Fit how the default method weighs its evidence, on steps that the forecast has not seen."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector.batch import accumulate
from surprise_monitor.detector.evidence_kernel import BIAS_ROWS, DEGREES_OF_FREEDOM, EvidenceKernel
from surprise_monitor.training.dataset import Run, stretches

# Per squared standard deviation of a command's jump, and of the command itself. A little data has
# seen few of the jumps, and none of the extreme commands.
COMMAND_DAMPING, COMMAND_DAMPING_WITH_LITTLE_DATA = (2.0, 0.0), (8.0, 0.1)
START_DAMPING = 15.0
GAP_DAMPING = 1.0
JOLT = 7.2 / DEGREES_OF_FREEDOM**0.5  # a miss of this many Student-t scales counts as 1
LIGHT_TAIL = 1.62  # the 99.99% quantile over the 99% one; a Gaussian has 1.51
JOLT_MARGIN = 1.15
STEPS_TO_SHOW_A_TAIL = 50_000
_THINNING = 3


class Misfit(NamedTuple):
    """How a forecast missed one fold, as [T, ...].

    `features` is [T, evidence rows, channels], with the bias in the channels' own coordinates.
    """

    surprise: np.ndarray
    features: np.ndarray
    damping: np.ndarray
    scored: np.ndarray
    entry: np.ndarray
    link: np.ndarray


def jump_weights(commands: Sequence[int], channels: int, little_data: bool) -> np.ndarray:
    """Return the map from memory to the recent jumps that damp the evidence.

    Just after a new command, a cold start or a gap, a robot is in states that training rarely
    shows, and most false alarms fall there. Nothing that a fault changes can damp the evidence.
    """
    settle = 1 - EvidenceKernel.memory_decay[:, 0]
    gap, start = channels - 2, channels - 1
    jump, novelty = COMMAND_DAMPING_WITH_LITTLE_DATA if little_data else COMMAND_DAMPING
    sources = [(channel, 2, jump) for channel in commands]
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
    unfitted = dict.fromkeys(("whitening", "evidence_mean", "evidence_gain"), np.zeros(0))
    return EvidenceKernel(unfitted | arrays)


def measure(run: Run, arrays: dict[str, np.ndarray], scored: list[int]) -> Misfit:
    kernel, pieces = unweighted(arrays), []
    for stretch in stretches(run, arrays, kernel.memory_decay):
        forecast = kernel.forecast(stretch.memory)
        surprise, slope, spread = kernel.misfit(stretch.obs, forecast)
        slope = slope @ kernel.mix[scored].T
        features = np.stack([slope, slope, spread, spread, spread], axis=1)
        damping = forecast[3][:, :: len(scored)].copy()
        pieces.append((surprise, features, damping, stretch.scored, stretch.entry))
    return Misfit._make([*map(np.concatenate, zip(*pieces, strict=True)), run.link])


def _sums(misfit: Misfit, mean: np.ndarray) -> np.ndarray:
    """Return the leaky sums of the features, as [T, rows, channels]."""
    drive = (misfit.features - mean) / misfit.damping[..., None]
    start, decay = np.zeros_like(drive[:1]), EvidenceKernel.evidence_decay
    return accumulate(start, drive, decay, misfit.scored[:, None], misfit.entry[:, None])[:, 0]


class Weighting:
    """The features' nominal mean, a whitening of the bias, and a gain for each sum."""

    def __init__(self, misfits: Sequence[Misfit]) -> None:
        weights = [misfit.scored / misfit.damping[:, 0] for misfit in misfits]
        total = sum(np.tensordot(w, m.features, 1) for w, m in zip(weights, misfits, strict=True))
        self.mean = np.asarray(total / sum(w.sum() for w in weights), np.float32)
        self.mean[-1] = 0  # a jolt is not summed, so it has no drift to take off
        sums = np.concatenate([_sums(m, self.mean)[m.scored][::_THINNING] for m in misfits])
        self.whitening = np.stack([_whitening(sums[:, row]) for row in range(BIAS_ROWS)])
        self.gain = np.ones_like(self.mean)
        self.gain[BIAS_ROWS:] = 1 / (np.sqrt(np.square(sums[:, BIAS_ROWS:]).mean(axis=0)) + 1e-6)
        self.gain[-1] = _jolt_gain(np.concatenate([m.features[m.scored, -1] for m in misfits]))

    def evidence(self, misfit: Misfit) -> np.ndarray:
        sums = _sums(misfit, self.mean)
        for row, whitening in enumerate(self.whitening):
            sums[:, row] = sums[:, row] @ whitening
        return np.asarray(sums * self.gain).reshape(len(sums), -1)

    def arrays(self, mix: np.ndarray, scales: np.ndarray) -> dict[str, np.ndarray]:
        """Return the kernel's arrays, given the scored rows of its mix and each row's scale."""
        mean = self.mean.copy()
        mean[:BIAS_ROWS] = np.einsum("rc,rcd->rd", mean[:BIAS_ROWS], self.whitening)
        return {
            "whitening": mix.T @ np.hstack(list(self.whitening)),
            "evidence_mean": mean.ravel(),
            "evidence_gain": (self.gain / scales[:, None]).astype(np.float32).ravel(),
        }


def _jolt_gain(spreads: np.ndarray) -> np.ndarray:
    """Set each channel's level for one step: past its worst miss, more so if that says little."""
    common, rare, rarest = np.sqrt(np.expm1(np.quantile(spreads, [0.99, 0.9999, 1], axis=0)))
    heaviness = np.clip(rare / (LIGHT_TAIL * common + 1e-9), 1, 1.15) ** 8
    margin = JOLT_MARGIN * max(STEPS_TO_SHOW_A_TAIL / len(spreads), 1) ** 0.3
    return np.asarray(1 / np.log1p((np.maximum(JOLT, margin * rarest) * heaviness) ** 2))


def _whitening(values: np.ndarray) -> np.ndarray:
    """Return the whitening that keeps each output closest to its own channel."""
    moments = values.T.astype(float) @ values / len(values)
    spread = np.sqrt(np.diag(moments)) + 1e-9
    variances, axes = np.linalg.eigh(moments / np.outer(spread, spread))
    return np.asarray((axes / np.sqrt(variances + 1e-3)) @ axes.T / spread[:, None], np.float32)
