"""Name the quantities that are linear in a step: columns of weights on [observation, memory]."""

from __future__ import annotations

import numpy as np

from surprise_monitor.detector.memory import MARKERS
from surprise_monitor.detector.methods.default import DefaultMethod


class Basis:
    """Columns that pick quantities out of [observation, memory]. Each has one per channel."""

    def __init__(self, width: int, channels: int) -> None:
        size = channels + MARKERS
        unit = np.eye(width + len(DefaultMethod.memory_decay) * size)
        last, short, long = (
            unit[:, width + row * size :][:, :size] * (1 - decay)
            for row, decay in enumerate(DefaultMethod.memory_decay.tolist())
        )
        self.now, self.last, self.short, self.long = unit[:, :width], last, short, long
        self.change = self.now - last[:, :width]
        self.recent = 2 * (last - short)  # the changes before the last step, smoothed
        self.one = last[:, channels]
        self.breaks = np.stack([last[:, -2] - self.one, short[:, -1] - self.one], axis=1)

    def terms(self, channels: np.ndarray, now: np.ndarray) -> np.ndarray:
        """Return the columns for all that is known of these channels."""
        present = now[:, channels[channels < now.shape[1]]]
        return np.hstack(
            [present, *(rows[:, channels] for rows in (self.last, self.short, self.long))]
        )
