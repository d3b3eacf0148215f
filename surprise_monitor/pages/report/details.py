"""The seconds around each incident's start and peak: its evidence, and its suspects' forecasts."""

from __future__ import annotations

import heapq
from collections import deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from surprise_monitor.analysis.incidents import Incident
from surprise_monitor.detector.model import Model
from surprise_monitor.diagnosis.finding import FALL
from surprise_monitor.monitoring.batch import Scores
from surprise_monitor.monitoring.runners.plain import stretches
from surprise_monitor.pages.report.heat import ALARM_LEVEL
from surprise_monitor.pages.report.packing import packed, packed_steps
from surprise_monitor.recordings.recording import Chunk

BEFORE_SECONDS, AFTER_SECONDS = 3.0, 2.0  # a few strides on each side
BEFORE_PEAK_SECONDS = 8.0  # so that most incidents are shown without a break
WARM_UP_STEPS = 150  # after these, the longest memory is within 0.01% of a whole run's
BAND = 2.0  # standard deviations
MOST_DETAILED = 500  # incidents of each recording
EARLIEST_CHANNELS = 8  # rows that fit under an incident's plot


def severity(incident: Incident) -> tuple[bool, float]:
    """A fall is worse than any score."""
    return incident.finding.fault == FALL, incident.peak


class _Steps(NamedTuple):
    """Scored steps as [T, N, ...], but for `step` and `elapsed`, which all robots share."""

    step: np.ndarray
    elapsed: np.ndarray
    obs: np.ndarray
    action: np.ndarray
    link: np.ndarray
    score: np.ndarray
    status: np.ndarray
    levels: np.ndarray

    def of(self, env: int, first: int, end: int) -> _Steps:
        part = slice(*np.searchsorted(self.step, [first, end]))
        return _Steps(*(a[part] if a.ndim == 1 else a[part, env, None] for a in self))


def _joined(pieces: list[_Steps]) -> _Steps:
    return _Steps(*map(np.concatenate, zip(*pieces, strict=True)))


@dataclass
class _Window:
    """The steps from `first` until `end`, after enough to warm a forecast up."""

    first: int
    end: int
    pieces: list[_Steps] = field(default_factory=list)

    @property
    def wanted(self) -> int:
        """The next step that it needs."""
        return self.pieces[-1].step.item(-1) + 1 if self.pieces else self.first - WARM_UP_STEPS


@dataclass
class _Followed:
    """An incident whose peak, or whose suspects, may still change."""

    incident: Incident
    windows: list[_Window]
    peak: float = -np.inf


class Details:
    """Follows one recording, and keeps the plots of its worst incidents."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._before, self._after, self._before_peak = (
            max(round(seconds / model.dt), 2)
            for seconds in (BEFORE_SECONDS, AFTER_SECONDS, BEFORE_PEAK_SECONDS)
        )
        self._recent: deque[_Steps] = deque()
        self._followed: list[_Followed] = []
        self._latest: dict[int, Incident] = {}
        self._worst: list[tuple[tuple[bool, float], tuple[int, int], dict[str, Any]]] = []

    def add(self, chunk: Chunk, scores: Scores, levels: np.ndarray, begun: list[Incident]) -> None:
        oldest = chunk.step[0] - self._before_peak - WARM_UP_STEPS
        while self._recent and self._recent[0].step[-1] < oldest:
            self._recent.popleft()
        data = chunk.step, chunk.elapsed, chunk.obs, chunk.action, chunk.link
        self._recent.append(_Steps(*data, scores.score, scores.status, levels))
        for incident in begun:
            start = _Window(incident.step - self._before, incident.step + self._after)
            self._followed.append(_Followed(incident, [start]))
            self._latest[incident.env] = incident
        followed, self._followed = self._followed, []
        for one in followed:
            self._follow(one)
            whole = all(window.wanted >= window.end for window in one.windows)
            if whole and one.incident is not self._latest[one.incident.env]:
                self._keep_if_among_the_worst(one)
            else:
                self._followed.append(one)

    def finish(self) -> dict[tuple[int, int], dict[str, Any]]:
        """Return the details by each incident's environment and step."""
        while self._followed:
            self._keep_if_among_the_worst(self._followed.pop())
        return {key: detail for _, key, detail in self._worst}

    def _follow(self, one: _Followed) -> None:
        incident, newest = one.incident, self._recent[-1]
        if incident.peak > one.peak:
            at_peak = (newest.score[:, incident.env] == incident.peak) & (
                newest.step >= incident.step
            )
            one.peak, step = incident.peak, newest.step.item(at_peak.argmax())
            first = max(step - self._before_peak, one.windows[0].end)
            del one.windows[1:]
            if step > incident.step:
                one.windows.append(_Window(first, step + self._after))
        for window in one.windows:
            for steps in self._recent:
                if (
                    window.wanted <= steps.step[-1]
                    and max(window.wanted, steps.step[0]) < window.end
                ):
                    own = steps.of(incident.env, window.wanted, window.end)
                    window.pieces.append(_joined([own]))  # a copy, which lets the chunk go

    def _keep_if_among_the_worst(self, one: _Followed) -> None:
        incident, full = one.incident, len(self._worst) >= MOST_DETAILED
        if not full or severity(incident) > self._worst[0][0]:
            entry = severity(incident), (incident.env, incident.step), self._detail(one)
            (heapq.heapreplace if full else heapq.heappush)(self._worst, entry)

    def _detail(self, one: _Followed) -> dict[str, Any]:
        model, names = self._model, one.incident.finding.channels
        pieces, curves = [], []
        for window in one.windows:
            if window.wanted <= window.first:  # the recording ended before it
                continue
            warmed = _joined(window.pieces)
            pieces.append(warmed.of(0, window.first, window.end))
            curves.append(_curves(model, warmed, names)[..., warmed.step >= window.first])
        steps = _joined(pieces)
        levels, left_out = steps.levels[:, 0], np.flatnonzero(np.diff(steps.step) > 1) + 1
        suspects = [model.scored_labels.index(n) for n in names if n in model.scored_labels]
        earliest = _earliest(levels[steps.step >= one.incident.step])
        rows = list(dict.fromkeys([*earliest, *suspects]))
        return {
            **packed_steps(steps.elapsed, steps.link[:, 0], steps.score[:, 0], steps.status[:, 0]),
            "resumes": left_out.item(0) if len(left_out) else None,
            "rows": rows,
            "heat": packed(levels[:, rows], "u1"),
            "curves": packed(np.concatenate(curves, axis=-1), "<f4"),
        }


def _earliest(levels: np.ndarray) -> list[int]:
    """Return the channels that pass the alarm level first, and then those that come nearest."""
    past = levels >= ALARM_LEVEL
    first = np.where(past.any(axis=0), past.argmax(axis=0), len(past))
    height = np.where(
        past.any(axis=0), levels[past.argmax(axis=0), range(len(first))], levels.max(0)
    )
    return np.lexsort((-height.astype(int), first))[:EARLIEST_CHANNELS].tolist()


def _curves(model: Model, steps: _Steps, names: tuple[str, ...]) -> np.ndarray:
    """Return [suspects, 3, T]: the measured value, the expected one, and the band's half width."""
    pieces = [
        (step.memory, ops.rows(step.scored), step.values)
        for _, ops, step in stretches(model, {}, steps.obs, steps.action, steps.link)
    ]
    memory, scored, values = map(np.concatenate, zip(*pieces, strict=True))
    method, arrays = model.detector.method, model.arrays
    centre, spread = method.expected(method.forecast(memory), model.scored)
    centre[~scored[:, 0]] = np.nan
    curves = np.full((len(names), 3, len(values)), np.nan, np.float32)
    for own, channel in zip(curves, map(model.labels.index, names), strict=True):
        own[0] = values[:, channel]
        if channel in model.scored:
            column, scale = model.scored.index(channel), 1 / arrays["obs_gain"][channel]
            own[1] = centre[:, column] * scale + arrays["obs_mean"][channel]
            own[2] = BAND * spread[:, column] * scale
    return curves
