"""List a recording's anomalies while it is scored, a piece at a time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from surprise_monitor.detector.alarm import ANOMALY, OK, anomalies
from surprise_monitor.detector.batch import Scores
from surprise_monitor.detector.diagnosis import UNKNOWN, Finding
from surprise_monitor.recordings.recording import Chunk


@dataclass
class Incident:
    """An anomaly. Its finding is the first one that named a fault, or else the first.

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


class IncidentLog:
    def __init__(self, source: str) -> None:
        self._source = source
        self.incidents: list[Incident] = []
        self._in_progress: dict[int, Incident] = {}

    def add(self, chunk: Chunk, scores: Scores) -> list[Incident]:
        """Return the anomalies that begin in this chunk, and update those that go on."""
        known = len(self.incidents)
        ringing = np.flatnonzero((scores.status == ANOMALY).any(axis=0)).tolist()
        for env in sorted({*ringing, *self._in_progress}):
            statuses = scores.status[:, env]
            for start, end in anomalies(statuses):
                findings = [found for found in scores.finding[start:end, env] if found]
                if env not in self._in_progress or OK in statuses[:start]:
                    place = chunk.step.item(start), chunk.time.item(start)
                    elapsed = chunk.elapsed.item(start)
                    self.incidents.append(Incident(self._source, env, *place, elapsed, findings[0]))
                    self._in_progress[env] = self.incidents[-1]
                incident = self._in_progress[env]
                incident.end = chunk.elapsed.item(end - 1)
                incident.peak = max(incident.peak, float(np.nanmax(scores.score[start:end, env])))
                if incident.finding.fault == UNKNOWN:
                    named = (found for found in findings if found.fault != UNKNOWN)
                    incident.finding = next(named, incident.finding)
            decided = statuses[statuses <= ANOMALY]
            if len(decided) and decided[-1] == OK:
                self._in_progress.pop(env, None)
        return self.incidents[known:]
