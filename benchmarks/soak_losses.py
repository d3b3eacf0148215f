"""The soak's checks that nothing is lost: by a recorder that is killed, or by the black box."""

import time
from collections import deque
from contextlib import suppress
from pathlib import Path

import numpy as np

from surprise_monitor.errors import InputError
from surprise_monitor.recordings.find import find_sources

SAVED_WITHIN_SECONDS = 3.0
KEPT_WHILE_FULL = 4  # edges; the store retries 16 captures, some of them of stale input


def seconds_lost(bag, topic, last_heard):
    """Return how long before the last message on a topic the bag's last one came."""
    try:
        times = [arrived for arrived, _, _ in next(find_sources([bag])).messages([topic])]
    except InputError:
        times = []
    return max(last_heard - max(times, default=0) * 1e-9, 0)


class Coverage:
    """One robot's incidents as its status gives them, each looked for in its captures.

    An edge is a pair of incident numbers, before and after, with 0 for none. A capture covers it if
    two steps in a row have those numbers.
    """

    def __init__(self, folder):
        self.folder, self.incident, self.edges, self.run = Path(folder), 0, deque(), None

    def restart(self):
        self.incident, self.run = 0, None
        self.edges.clear()

    def hear(self, incident):
        # The status that comes first may be from the middle of an incident.
        if incident != self.incident and self.run:
            self.edges.append((time.monotonic(), self.incident, incident))
        self.incident = incident

    def postpone(self):
        """While the disk is full, the newest edges wait to be saved."""
        now = time.monotonic()
        self.edges = deque((now, *edge[1:]) for edge in list(self.edges)[-KEPT_WHILE_FULL:])

    def due(self):
        """Yield what each edge that should be on disk by now was, and whether it is."""
        while self.edges and time.monotonic() - self.edges[0][0] > SAVED_WITHIN_SECONDS:
            _, before, after = self.edges.popleft()
            found = any(
                ((steps[1:] == after) & (steps[:-1] != after)).any()
                if after
                else ((steps[:-1] == before) & (steps[1:] == 0)).any()
                for steps in self._captures()
            )
            yield "incident's start" if after else "anomaly's end", found

    def megabytes(self):
        size = 0
        for path in self.folder.glob("*"):
            with suppress(FileNotFoundError):
                size += path.stat().st_size
        return size / 1e6

    def _captures(self):
        for path in sorted(self.folder.glob(f"{self.run}-*.npz"), reverse=True):
            with suppress(FileNotFoundError), np.load(path) as capture:
                yield capture["live_incident"]
