"""Each channel's evidence over time, in bins that keep their peaks."""

from __future__ import annotations

import numpy as np

LEVELS_PER_UNIT = 60  # per doubling of 1 + evidence, so a byte reaches 18 times the alarm level


class HeatMap:
    """Bins double in width whenever there would be more than `most_cells`.

    Attributes:
        width: The steps in a bin.
    """

    def __init__(self, most_cells: int) -> None:
        self.width, self._most_cells, self._steps = 1, most_cells, 0
        self._bins: list[np.ndarray] = []

    def add(self, evidence: np.ndarray) -> None:
        """Take the next steps, as [T, N, channels] in units of the alarm level."""
        levels = (np.log2(1 + np.fmax(evidence, 0)) * LEVELS_PER_UNIT).clip(0, 255).astype(np.uint8)
        to_fill = -self._steps % self.width
        if to_fill:
            self._bins[-1][-1] = np.maximum(self._bins[-1][-1], levels[:to_fill].max(axis=0))
        self._steps += len(levels)
        if len(levels) > to_fill:
            self._bins.append(_peaks(levels[to_fill:], self.width))
        while self._steps // self.width * levels[0].size > self._most_cells:
            self._bins, self.width = [_peaks(self.whole(), 2)], 2 * self.width

    def whole(self) -> np.ndarray:
        return np.concatenate(self._bins)


def _peaks(values: np.ndarray, width: int) -> np.ndarray:
    return np.maximum.reduceat(values, np.arange(0, len(values), width))
