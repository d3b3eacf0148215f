"""Say where an anomaly is and, if one explanation stands out, what kind of fault it is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surprise_monitor.detector import guards
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.step import Outputs
from surprise_monitor.diagnosis import readings
from surprise_monitor.diagnosis.hypotheses import UNKNOWN, explain
from surprise_monitor.diagnosis.signatures import NONE

SUSPECTS = 3
FALL = "fall"
_GUARDS = {
    guards.OUT_OF_RANGE: ("out_of_range", "far out of range"),
    guards.FROZEN: ("stuck_sensor", "frozen while it should move"),
    guards.BAD_GAINS: ("wrong_gains", "a gain is NaN, or one joint's gains changed alone"),
    guards.TIPPED: (FALL, "the robot has tipped over"),
}
_LEAD_OF_A_JUMP = 2.0


@dataclass(frozen=True)
class Finding:
    """The suspect channels, worst first, the likely kind of fault, and any more that is known."""

    channels: tuple[str, ...] = ()
    fault: str = UNKNOWN
    detail: str = ""

    @property
    def words(self) -> str:
        kind = "cause unknown" if self.fault == UNKNOWN else f"likely {self.fault}"
        return f"{', '.join(self.channels)} ({'; '.join(filter(None, (kind, self.detail)))})"


def suspicion(model: Model, step: Outputs) -> np.ndarray:
    """Return the case against each observation and action channel, where 1 is about the alarm."""
    detector, found, level = model.detector, step.assessment, model.threshold.level
    against = np.zeros(len(model.labels))
    blame = detector.blame(found.evidence)
    against[model.scored] = blame / level if detector.evidence else blame - blame.min()
    if detector.evidence:
        for reading in readings.past_limits(model, found.findings):
            if (channel := reading.gauge.channel) != NONE:
                against[channel] = max(against[channel], reading.ratio)
    guarded = _guarded(model, step)
    against[guarded] = against.max() + guards.GUARD_SCORE - np.arange(len(guarded)) / len(against)
    return against


def _guarded(model: Model, step: Outputs) -> np.ndarray:
    """Return the channels for which the step's guard rings, worst first."""
    detector = model.detector
    if step.guard == guards.OUT_OF_RANGE:
        return np.flatnonzero(detector.intake.outside(step.values))
    if step.guard == guards.FROZEN:
        sums = step.frozen.reshape(guards.WITNESSES, -1).max(axis=0)
        return detector.frozen.watched[np.argsort(-sums)[: np.count_nonzero(sums >= 1)]]
    if step.guard == guards.BAD_GAINS and detector.modes:
        return model.obs.width + detector.modes.suspects(step.values[model.obs.width :])
    return np.array(detector.tilt.channels if step.guard == guards.TIPPED else [], int)


def diagnose(model: Model, step: Outputs, scored: Sequence[Outputs]) -> Finding:
    """Take the present step, and the latest scored ones in order."""
    ranked = np.argsort(-suspicion(model, step), kind="stable").tolist()
    channel, detail = NONE, ""
    if step.guard:
        fault, detail = _GUARDS[int(step.guard)]
    else:
        channel, fault, detail = _from_the_evidence(model, scored, ranked)
    suspects = list(dict.fromkeys(c for c in (channel, *ranked) if c != NONE))[:SUSPECTS]
    return Finding(tuple(model.labels[suspect] for suspect in suspects), fault, detail)


def _from_the_evidence(
    model: Model, scored: Sequence[Outputs], ranked: list[int]
) -> tuple[int, str, str]:
    evidence = model.detector.evidence
    if not (evidence and scored):
        return NONE, UNKNOWN, ""
    last = scored[-1].assessment
    past = readings.past_limits(model, last.findings)
    # A standing fault has become the condition, so the latest misses no longer show it.
    if past and last.strength < model.threshold.level:
        return past[0].gauge.channel, past[0].fault, past[0].words
    for step in scored:
        jumps = step.assessment.jumps
        rest = evidence.group_powers(step.assessment.evidence).max() ** 0.25 / _LEAD_OF_A_JUMP
        if jumps is not None and jumps.max() ** 0.5 >= max(model.threshold.level, rest):
            return int(evidence.jumps.channels[jumps.argmax()]), "encoder_offset", "it jumped"
    watched = set(model.scored)
    channel, fault = explain(model, scored, [c for c in ranked if c in watched])
    return channel, fault, ""
