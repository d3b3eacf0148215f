"""Work that can wait until no step does: diagnoses, health readings, captures and statuses."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

Chore = Callable[[], None]
Later = Callable[[Chore], None]

TURN_SECONDS = 0.001  # looking for messages has a cost too, so brief chores share a turn
OVERDUE_TURN_SECONDS = 0.01  # about a round of 50 robots' messages, so neither starves the other


def at_once(chore: Chore) -> None:
    """The `Later` of a caller that has no steps to keep up with."""
    chore()


class Chores:
    """They are done in the gaps between steps. `clock` must be a steady one.

    All is on one thread, so a chore should take a few milliseconds at most. A thread of their own
    would compete with the steps for Python's lock, at each of NumPy's calls.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lines: list[dict[Chore, float]] = []  # each chore, and when it is overdue

    def __bool__(self) -> bool:
        return any(self._lines)

    def line(self, patience: float) -> Later:
        """Open a line of chores, behind those opened before. A waiting chore keeps its place.

        After `patience` seconds a chore is overdue, and no longer gives way to steps. So a node
        with too many of them still gives its heartbeat and its diagnoses.
        """
        line: dict[Chore, float] = {}
        self._lines.append(line)

        def add(chore: Chore) -> None:
            line.setdefault(chore, self._clock() + patience)

        return add

    def take_turn(self, steps_wait: bool) -> None:
        if not self._do(due_by=self._clock(), seconds=OVERDUE_TURN_SECONDS) and not steps_wait:
            self._do(due_by=math.inf, seconds=TURN_SECONDS)

    def _do(self, due_by: float, seconds: float) -> bool:
        """Return whether there was anything to do."""
        ends, has_worked = self._clock() + seconds, False
        while chore := self._take(due_by):
            chore()
            has_worked = True
            if self._clock() >= ends:
                break
        return has_worked

    def _take(self, due_by: float) -> Chore | None:
        for line in filter(None, self._lines):
            chore, due = next(iter(line.items()))
            if due <= due_by:
                del line[chore]
                return chore
        return None
