"""Edit faults into a survey's spells, and see which of them ring."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surprise_monitor.diagnosis.edits import Log
from surprise_monitor.monitoring.batch import BatchScorer, Scores
from surprise_monitor.rehearsal.faults import LEAST_STRENGTH, SIGNED, Edit, Editor
from surprise_monitor.rehearsal.survey import Spell, Survey

NINE_IN_TEN = 0.9
# The sizes between which the smallest fault that rings is looked for: from less than any
# model finds, to a gross one.
RANGES = {
    "weak_motor": (0.02, 1 - LEAST_STRENGTH),
    "encoder_offset": (0.002, 0.5),
    "gyro_bias": (0.005, 2.0),
    "action_delay": (0.0005, 0.1),
}


class Smallest(NamedTuple):
    """The size that is found nine times in ten, or infinity if none in its kind's range is."""

    kind: str
    target: str | None
    size: float


class Stage:
    """One spell, ready for a fault at its onset. It is `quiet` if it does not ring by itself."""

    def __init__(self, survey: Survey, spell: Spell, editor: Editor) -> None:
        self._survey, self._spell, self._editor = survey, spell, editor
        self._at_onset, lead = spell.scorer.copied(0), survey.lead
        before = self._at_onset.score(*(array[:lead, None] for array in spell.log))
        self.unedited = self._score(
            self._at_onset.copied(0), [spell.log], lead, lead + survey.watch
        )
        self.quiet = not (before.alarm[-1, 0] or self.unedited.alarm.any())

    @staticmethod
    def _score(scorer: BatchScorer, logs: Sequence[Log], first: int, last: int) -> Scores:
        return scorer.score(
            *(np.stack(each, axis=1)[first:last] for each in zip(*logs, strict=True))
        )

    def _edited(self, edits: Sequence[Edit], first: int, last: int) -> list[Log]:
        logs = [Log(*(array[first:last].copy() for array in self._spell.log)) for _ in edits]
        for edit, log in zip(edits, logs, strict=True):
            self._editor.apply(edit, log, self._survey.lead - first, self._survey.rng)
        return logs

    def diagnosed(self, edits: Sequence[Edit]) -> Scores:
        """Return the whole spell's scores and findings, with a robot for each edit."""
        scorer, length = self._spell.scorer.copied(0, len(edits), explain=True), self._survey.length
        return self._score(scorer, self._edited(edits, 0, length), 0, length)

    def rings(self, edits: Sequence[Edit]) -> np.ndarray:
        lead, watch = self._survey.lead, self._survey.watch
        logs = self._edited(edits, lead - 1, lead + watch + 1)
        scores = self._score(self._at_onset.copied(0, len(edits)), logs, 1, watch + 1)
        return np.asarray((np.nan_to_num(scores.score) >= 1).any(axis=0))


def stages(survey: Survey, editor: Editor) -> list[Stage]:
    found = (Stage(survey, spell, editor) for spell in sorted(survey.spells))
    return [stage for stage in found if stage.quiet]


def smallest(
    staged: Sequence[Stage], subjects: Sequence[tuple[str, str | None]], halvings: int
) -> list[Smallest]:
    """In each spell, close in on the least size that rings, for each kind and target."""
    if not (staged and subjects):
        return []
    least = []
    for number, stage in enumerate(staged):
        low, most = np.log([RANGES[kind] for kind, _ in subjects]).T
        # The last rung lies past the range, so that its largest size is tried too.
        high = low + (most - low) * 2**halvings / (2**halvings - 1)
        for _ in range(halvings):
            middle = (low + high) / 2
            sizes = np.exp(middle).tolist()
            rings = stage.rings(
                [
                    Edit(kind, target, -size if kind in SIGNED and number % 2 else size)
                    for (kind, target), size in zip(subjects, sizes, strict=True)
                ]
            )
            low, high = np.where(rings, low, middle), np.where(rings, middle, high)
        least.append(np.where(high > most + 1e-6, math.inf, np.exp(high)))
    sizes = np.sort(least, axis=0)[math.ceil(NINE_IN_TEN * len(least)) - 1].tolist()
    return [Smallest(*subject, size) for subject, size in zip(subjects, sizes, strict=True)]
