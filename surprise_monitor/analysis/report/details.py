"""Predicted against observed, for each incident's suspects."""

from __future__ import annotations

from collections import deque
from typing import Any

import numpy as np

from surprise_monitor.analysis.incidents import Incident
from surprise_monitor.detector.model import Model
from surprise_monitor.monitoring.batch import stretches
from surprise_monitor.recordings.recording import Chunk

BEFORE_SECONDS, AFTER_SECONDS = 3.0, 2.0
WARM_UP_STEPS = 150  # after these, the longest memory is within 0.01% of a whole run's
BAND = 2.0  # standard deviations


class Details:
    """Keeps just enough of the latest chunks to forecast the seconds around an incident again."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._before, self._after = (round(s / model.dt) for s in (BEFORE_SECONDS, AFTER_SECONDS))
        self._chunks: deque[Chunk] = deque()
        self._waiting: list[Incident] = []
        self.of: dict[tuple[int, int], dict[str, Any]] = {}

    def add(self, chunk: Chunk, incidents: list[Incident]) -> None:
        self._chunks.append(chunk)
        self._waiting += incidents
        self.finish(chunk.step[-1] - self._after)
        oldest = chunk.step[-1] - self._after - self._before - WARM_UP_STEPS
        while self._chunks[0].step[-1] < oldest:
            self._chunks.popleft()

    def finish(self, last_step: float = np.inf) -> None:
        due = [incident for incident in self._waiting if incident.step <= last_step]
        self._waiting = [incident for incident in self._waiting if incident.step > last_step]
        if due:
            kept = Chunk.joined(self._chunks)
            self.of |= {(found.env, found.step): self._detail(kept, found) for found in due}

    def _detail(self, kept: Chunk, incident: Incident) -> dict[str, Any]:
        model, arrays, onset = self._model, self._model.arrays, incident.step - kept.step.item(0)
        first = max(onset - self._before - WARM_UP_STEPS, 0)
        data = kept.part(slice(first, onset + self._after))
        obs, action, link = (array[:, incident.env, None] for array in data[:3])
        pieces = [
            (step.memory, ops.rows(step.scored), step.values)
            for _, ops, step in stretches(model, {}, obs, action, link)
        ]
        memory, scored, values = map(np.concatenate, zip(*pieces, strict=True))
        method = model.detector.method
        centre, spread = method.expected(method.forecast(memory), model.scored)
        centre[~scored[:, 0]] = np.nan
        shown = slice(max(onset - first - self._before, 0), None)
        suspects = []
        for name in incident.finding.channels:
            channel = model.labels.index(name)
            if channel in model.scored:
                column, scale = model.scored.index(channel), 1 / arrays["obs_gain"][channel]
                curves = {
                    "observed": values[shown, channel],
                    "predicted": centre[shown, column] * scale + arrays["obs_mean"][channel],
                    "band": BAND * spread[shown, column] * scale,
                }
                suspects.append({"name": name} | {k: _listed(v) for k, v in curves.items()})
        return {"elapsed": data.elapsed[shown].round(4).tolist(), "suspects": suspects}


def _listed(values: np.ndarray) -> list[float | None]:
    return [float(f"{value:.6g}") if np.isfinite(value) else None for value in values.tolist()]
