"""Each channel's evidence over time, in bins that keep their peaks."""

from __future__ import annotations

import numpy as np

from surprise_monitor.detector.alarm import ANOMALY
from surprise_monitor.detector.model import Model
from surprise_monitor.monitoring.batch import Scores

LEVELS_PER_UNIT = 60  # per doubling of 1 + evidence, so a byte reaches 17 times the alarm level
ALARM_LEVEL = 1 + LEVELS_PER_UNIT
# A score that is this many times any channel's evidence comes from a guard or a limit.
_UNEXPLAINED = 2.0


def levels_of(evidence: np.ndarray) -> np.ndarray:
    """Take evidence in units of the alarm level. Return bytes, with 0 for what was not scored."""
    levels = 1 + np.log2(1 + np.fmax(evidence, 0)) * LEVELS_PER_UNIT
    return np.where(np.isnan(evidence), 0, levels.clip(1, 255)).astype(np.uint8)


def evidence_of(model: Model, scores: Scores) -> np.ndarray:
    """Return each scored channel's share of the score, as [T, N, channels]."""
    blame, score = scores.blame, scores.score
    on_evidence = model.threshold.statistic == "evidence"
    if not on_evidence:
        blame = blame - np.median(blame, -1, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        scale = score / blame.max(axis=-1).clip(np.finfo(np.float32).eps)
        unexplained = on_evidence & (scale * model.threshold.level > _UNEXPLAINED)
        scale[unexplained] = 1 / model.threshold.level
        evidence = blame * scale[..., None]
    evidence[unscored := np.isnan(scores.surprise)] = np.nan
    columns = {label: column for column, label in enumerate(model.scored_labels)}
    for step, env in np.argwhere((unexplained | unscored) & (scores.status == ANOMALY)).tolist():
        suspects = scores.finding[step, env].channels
        if suspects and suspects[0] in columns:
            evidence[step, env, columns[suspects[0]]] = score[step, env]
    return evidence


class HeatMap:
    """Bins double in width whenever there would be more than `most_cells`.

    Attributes:
        width: The steps in a bin.
        cells: How many there are, for all robots and channels.
    """

    def __init__(self, most_cells: int) -> None:
        self.width, self.cells, self._most_cells, self._steps = 1, 0, most_cells, 0
        self._bins: list[np.ndarray] = []

    def add(self, levels: np.ndarray) -> None:
        """Take the next steps, as [T, N, channels]."""
        to_fill = -self._steps % self.width
        if to_fill:
            self._bins[-1][-1] = np.maximum(self._bins[-1][-1], levels[:to_fill].max(axis=0))
        self._steps += len(levels)
        if len(levels) > to_fill:
            self._bins.append(_peaks(levels[to_fill:], self.width))
            self.cells += self._bins[-1].size
        self.shrink_to(self._most_cells)

    def shrink_to(self, most_cells: int) -> None:
        while self.cells > most_cells and self.width < self._steps:
            self._bins, self.width = [_peaks(self.whole(), 2)], 2 * self.width
            self.cells = self._bins[0].size

    def whole(self, robots: int | slice = slice(None)) -> np.ndarray:
        if len(self._bins) > 1:
            self._bins = [np.concatenate(self._bins)]
        return self._bins[0][:, robots]


def _peaks(values: np.ndarray, width: int) -> np.ndarray:
    """The last bin may be short. `np.maximum.reduceat` does the same, but many times slower."""
    whole, rest = np.split(values, [len(values) // width * width])
    peaks = whole.reshape(-1, width, *values.shape[1:]).max(axis=1)
    return np.concatenate([peaks, rest.max(axis=0, keepdims=True)]) if len(rest) else peaks
