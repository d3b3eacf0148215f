"""What the forecast remembers of the steps before, across gaps, resets and bad values."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from surprise_monitor.detector.engine import Engine, Value
from surprise_monitor.detector.timing import (
    MAX_LINK,
    NEXT,
    SHORT_GAP,
    has_arrived,
    is_watched,
    steps_passed,
)

MARKERS = 3  # a constant, the steps since the previous entry, and 2 at a restart


def decays(steps: Sequence[float]) -> np.ndarray:
    """Return the decay of a leaky sum over each number of steps."""
    return 1 - 1 / np.array(steps, np.float32)


class Memory:
    """Leaky sums of [observation, action, markers], a row for each decay, laid end to end.

    The markers rest at 1, not 0, because sums that decay to 0 end in slow denormal floats.
    """

    def __init__(self, decay: np.ndarray, obs: int, action: int) -> None:
        self._obs, self._has_action, self._rows = obs, action > 0, len(decay)
        self._decay = np.repeat(decay, obs + action + MARKERS)
        self._plain = np.ones(MARKERS, np.float32)
        self._settled = 1 / (1 - self._decay)

    def __call__(
        self, ops: Engine, values: Value, usable: Value, action_usable: Value, link: Value
    ) -> tuple[Value, Value, Value, Value]:
        """Enter the step before, now that its action is known.

        Return this step's observation, the memory, whether this step can be scored, and whether
        the memory has just started afresh.
        """
        obs, follows = values[..., : self._obs], usable & action_usable & (link == NEXT)
        if not ops.always(follows & ops.stored("steady", False)):
            arrived = has_arrived(link)
            enters, scored, restarts, markers = self._continuity(ops, usable, action_usable, link)
        else:
            arrived, enters, scored, restarts, markers = True, True, True, False, self._plain
        last = ops.previous("last_obs", obs, arrived)
        parts = (last, values[..., self._obs :], markers) if self._has_action else (last, markers)
        entry = ops.joined(parts * self._rows)
        if ops.ever(restarts):
            entry = ops.where(restarts, entry * self._settled, entry)
        return obs, ops.leaky("memory", entry, self._decay, enters, restarts), scored, restarts

    def _continuity(
        self, ops: Engine, usable: Value, action_usable: Value, link: Value
    ) -> tuple[Value, ...]:
        arrived = has_arrived(link)
        usable = usable & is_watched(link)
        enters = ops.previous("last_usable", usable, arrived) & action_usable & arrived
        passed = ops.where(arrived, steps_passed(ops, link, MAX_LINK), 0)
        since = ops.count("since_entry", passed, enters)
        distance = ops.previous("last_distance", since, arrived)
        has_entered = ops.previous("has_entered", enters, enters)
        restarts = enters & (ops.no(has_entered) | (distance > SHORT_GAP + 1))
        markers = ops.vector((1, ops.where(restarts, 1, distance), ops.where(restarts, 2, 1)))
        scored = enters & usable & (link == NEXT)
        ops.store("steady", scored)
        return enters, scored, restarts, markers
