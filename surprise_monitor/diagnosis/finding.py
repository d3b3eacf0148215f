"""Say where an anomaly is and, if one explanation stands out, what it is."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surprise_monitor.detector import guards
from surprise_monitor.detector.model import Model
from surprise_monitor.diagnosis import readings
from surprise_monitor.diagnosis.motors import NONE
from surprise_monitor.diagnosis.naming import referee
from surprise_monitor.diagnosis.naming.history import Moment
from surprise_monitor.diagnosis.naming.parts import Parts
from surprise_monitor.diagnosis.naming.referee import OF_PARTS, UNKNOWN
from surprise_monitor.diagnosis.naming.ruling import GAUGED, SETTLED_SECONDS, Ruling, ruling_on
from surprise_monitor.diagnosis.suspects import SUSPECTS, suspicion

FALL = "fall"
_GUARDS = {
    guards.OUT_OF_RANGE: ("out_of_range", "{} is far out of range"),
    guards.FROZEN: ("stuck_sensor", "{} is stuck"),
    guards.BAD_GAINS: ("wrong_gains", "{} is NaN, or has changed alone"),
    guards.TIPPED: (FALL, "the robot has fallen"),
}


@dataclass(frozen=True)
class Finding:
    """The suspect channels, worst first, the likely kind of fault, and its cause in words.

    A cause is `measured` if it is the reading of a physical limit, and not a named fault.
    """

    channels: tuple[str, ...] = ()
    fault: str = UNKNOWN
    cause: str = ""
    measured: bool = False

    @property
    def words(self) -> str:
        if self.cause or not self.channels:
            return self.cause
        return f"cause unknown; it shows in {', '.join(self.channels)}"


class Diagnoser:
    def __init__(self, model: Model) -> None:
        self.model = model

    @cached_property
    def parts(self) -> Parts:
        return Parts(self.model)

    def prepare(self) -> None:
        """Do now what would otherwise make the first diagnosis several times slower."""
        if self.model.detector.evidence:
            self.parts = Parts(self.model)
            referee.weights()

    def __call__(self, moment: Moment) -> Finding:
        against = suspicion(self.model, moment.step)
        ranked = np.argsort(-against, kind="stable").tolist()
        ruling, measured = Ruling([]), False
        if moment.step.guard:
            ruling = self._by_guard(moment, worst=ranked[0])
        elif self.model.detector.evidence:
            ruling = ruling_on(self.parts, moment, against)
            if limit := self._overruling_limit(moment, ruling):
                ruling = Ruling([limit.gauge.channel, *ruling.channels], cause=limit.words)
                measured = _is_physical(limit)
        suspects = [
            channel for channel in dict.fromkeys(ruling.channels + ranked) if channel != NONE
        ]
        labels = tuple(self.model.labels[channel] for channel in suspects[:SUSPECTS])
        return Finding(labels, ruling.fault, ruling.cause, measured)

    def _by_guard(self, moment: Moment, worst: int) -> Ruling:
        guard, latest = int(moment.step.guard), moment.history.values[-2:, self.model.scored]
        if guard == guards.FROZEN and latest.size > 2 and (latest == latest[0]).all():
            return Ruling([], "dropped_observations", "all readings are frozen")
        fault, cause = _GUARDS[guard]
        return Ruling([], fault, cause.format(self.model.labels[worst]))

    def _overruling_limit(self, moment: Moment, ruling: Ruling) -> readings.GaugeReading | None:
        """Once a limit is what rings, what it measured is known, and a name must agree with it."""
        model, assessment = self.model, moment.step.assessment
        is_sudden = assessment.strength >= model.threshold.level
        if is_sudden and moment.age * model.dt <= SETTLED_SECONDS:
            return None
        past = readings.past_limits(model, assessment.findings)
        physical = list(filter(_is_physical, past))
        if ruling.fault == UNKNOWN:
            return next(iter(physical or past), None)
        named = self.parts.having(ruling.channels[0] if ruling.fault in OF_PARTS else NONE)
        for gauge in (reading.gauge for reading in physical):
            if self.parts.having(gauge.channel) == named and ruling.fault in GAUGED[gauge.quantity]:
                return None
        return next(iter(physical), None)


def _is_physical(reading: readings.GaugeReading) -> bool:
    return reading.gauge.quantity in GAUGED and reading.ratio >= 1
