"""Make a live robot's diagnoses as chores, one at a time and in order."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

from surprise_monitor.diagnosis.finding import Finding
from surprise_monitor.monitoring.chores import Later
from surprise_monitor.monitoring.incidents import Incidents

MOST_WAITING = 8  # two incidents' first diagnoses; each holds on to seconds of steps


class Diagnoses:
    """Each is of the steps at which it fell due, so waiting does not change what it finds.

    `tell` gets the number of the incident, and the finding.
    """

    def __init__(
        self, incidents: Incidents, later: Later, tell: Callable[[int, Finding], None]
    ) -> None:
        self._incidents, self._later, self._tell = incidents, later, tell
        self._waiting: deque[tuple[int, Callable[[], Finding]]] = deque(maxlen=MOST_WAITING)
        self._asked = incidents.finding
        self._made: tuple[int, Finding | None] = 0, None

    @property
    def finding(self) -> Finding | None:
        """The latest incident's, or None until its first has been made."""
        incident, finding = self._made
        return finding if incident == self._incidents.count else None

    def ask_if_due(self) -> None:
        if self._incidents.finding is not self._asked:
            self._asked = self._incidents.finding
            self._waiting.append((self._incidents.count, self._asked))
            self._later(self._make_next)

    def _make_next(self) -> None:
        incident, diagnosis = self._waiting.popleft()
        made = incident, diagnosis()
        if made != self._made:
            self._made = made
            self._tell(*made)
        if self._waiting:
            self._later(self._make_next)  # behind the other robots
