"""List a recording's incidents while it is scored, a piece at a time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from surprise_monitor.detector.alarm import ANOMALY
from surprise_monitor.diagnosis.finding import FALL, Finding
from surprise_monitor.diagnosis.naming.referee import UNKNOWN
from surprise_monitor.monitoring.batch import Scores
from surprise_monitor.monitoring.incidents import FIRST_DIAGNOSES
from surprise_monitor.recordings.recording import Chunk


@dataclass
class Incident:
    """An anomaly, or a worse turn in one. Its finding is a fall, or that of its first second.

    If that names no fault, it is the first that does.

    Attributes:
        time: The data's own time at its first step.
        start, end: Seconds from the recording's first step.
    """

    source: str
    env: int
    step: int
    time: float
    start: float
    finding: Finding
    end: float = 0.0
    peak: float = 0.0


def _worth(finding: Finding) -> int:
    return {UNKNOWN: 0, FALL: 2}.get(finding.fault, 1)


class IncidentLog:
    def __init__(self, source: str) -> None:
        self._source = source
        self.incidents: list[Incident] = []
        self._latest: dict[int, Incident] = {}

    def add(self, chunk: Chunk, scores: Scores) -> list[Incident]:
        """Return the incidents that begin in this chunk, and update those that go on."""
        known = len(self.incidents)
        for env in np.flatnonzero((scores.status == ANOMALY).any(axis=0)).tolist():
            steps = np.flatnonzero(scores.status[:, env] == ANOMALY)
            for part in np.split(steps, np.flatnonzero(scores.begins[steps, env])):
                if not len(part):
                    continue
                start, findings = part.item(0), scores.finding[part, env]
                if scores.begins[start, env]:
                    place = chunk.step.item(start), chunk.time.item(start)
                    elapsed = chunk.elapsed.item(start)
                    self.incidents.append(Incident(self._source, env, *place, elapsed, findings[0]))
                    self._latest[env] = self.incidents[-1]
                incident = self._latest[env]
                incident.end = chunk.elapsed.item(part[-1])
                incident.peak = max(incident.peak, float(scores.score[part, env].max()))
                young = findings[chunk.elapsed[part] <= incident.start + FIRST_DIAGNOSES[-1][0]]
                if len(young) and incident.finding.fault != FALL:
                    incident.finding = young[-1]
                falls = (found for found in findings if found.fault == FALL)
                later = findings[len(young) :]
                incident.finding = max((incident.finding, *falls, *later), key=_worth)
        return self.incidents[known:]
