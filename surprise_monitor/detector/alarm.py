"""From scores to a status and an alarm: hysteresis, the latch and staleness."""

from __future__ import annotations

import numpy as np

from surprise_monitor.detector import timing
from surprise_monitor.detector.engine import Engine, Value
from surprise_monitor.detector.stretch import Stretch
from surprise_monitor.detector.timing import (
    has_arrived,
    is_break,
    is_pause,
    second_steps,
    steps_in,
    steps_passed,
)

STATUS_NAMES = ("ok", "anomaly", "warming_up", "skipped", "stale", "invalid", "paused", "changed")
OK, ANOMALY, WARMING_UP, SKIPPED, STALE, INVALID, PAUSED, CHANGED = range(len(STATUS_NAMES))

RELEASE_LEVEL, RELEASE_SECONDS = 0.8, 0.5  # so that a score near the level does not flicker
REBUILD_SECONDS = 2.0  # the time that cleared evidence needs to show a fault again
MIN_SCORED_SHARE = 0.8  # below this, a brief fault can be missed
STALE_SECONDS, STALE_STEPS = 0.5, 3  # more than a hiccup, and soon enough to stop a robot


class Alarm:
    """It counts steps, reads no clock and does no I/O."""

    def __init__(self, dt: float, latch: bool = False) -> None:
        self._latch, self._second = latch, second_steps(dt)
        self._decay = 1 - 1 / self._second
        # What a burst of just over a fifth of a second's steps adds up to.
        burst = round((1 - MIN_SCORED_SHARE) * self._second) + 0.5
        self._most_unscored = self._second * (1 - self._decay**burst)
        self._release, self._rebuild = steps_in(RELEASE_SECONDS, dt), steps_in(REBUILD_SECONDS, dt)
        self._most_dropped = steps_in(STALE_SECONDS, dt, STALE_STEPS)

    def __call__(
        self,
        ops: Engine,
        link: Value,
        score: Value,
        scored: Value,
        changed: Value = False,
        overdue: Value = False,
    ) -> tuple[Value, Value, Value]:
        """Return the status, the alarm, and whether an anomaly is in progress.

        A guard can give a score to a step that was not `scored`.
        """
        usual = scored & (score < RELEASE_LEVEL) & ops.stored("calm", False)
        if ops.always(usual):
            return ops.where(changed, CHANGED, OK), False, False
        dropped, paused = link == timing.DROPPED, is_pause(link)
        stale, recovered = self._stale(ops, link, scored, paused)
        ringing, rebuilt = self._ringing(ops, link, score, scored)
        started = ops.latest("has_scored", scored, scored)
        unscored = ops.where(stale, STALE, ops.where(started, SKIPPED, WARMING_UP))
        unscored = ops.where(link == timing.INVALID, INVALID, ops.where(paused, PAUSED, unscored))
        quiet = ops.where(stale, STALE, ops.where(changed, CHANGED, OK))
        status = ops.where(scored | (score >= 1), ops.where(ringing, ANOMALY, quiet), unscored)

        frozen = ops.count("steps_dropped", ops.number(dropped), ops.no(dropped))
        before = ops.latest("last_status", status, ops.no(dropped))
        late = ops.where(is_decided(before), ops.where(started, SKIPPED, WARMING_UP), before)
        status = ops.where(dropped, ops.where(frozen > self._most_dropped, STALE, late), status)

        fine = (status == OK) | (status == CHANGED)
        decides = ((status != SKIPPED) & (status != PAUSED)) | overdue
        alarm = ops.no(ops.latest("all_clear", fine, decides))
        ops.store("calm", fine & recovered & rebuilt)
        return status, alarm, ringing

    def _stale(self, ops: Engine, link: Value, scored: Value, paused: Value) -> tuple[Value, Value]:
        arrived, skipped = has_arrived(link), steps_passed(ops, link, 1) - 1
        missed = ops.least(skipped, self._second) + ops.number(ops.no(scored))
        missed = ops.where(paused, 0, missed)
        run = ops.count("steps_scored", ops.number(scored), arrived & ops.no(scored))
        recovered = run >= MIN_SCORED_SHARE * self._second
        unscored = ops.leaky("unscored", missed, self._decay, arrived, recovered | paused)
        return unscored > self._most_unscored, recovered

    def _ringing(
        self, ops: Engine, link: Value, score: Value, scored: Value
    ) -> tuple[Value, Value]:
        """A break never ends an anomaly, but the end of an episode does."""
        high, reset = score >= 1, link == timing.RESET
        lost = ops.where(scored | (link == timing.DROPPED), 0, steps_passed(ops, link, 1))
        blind = ops.count("steps_blind", lost, scored) > timing.SHORT_GAP + 1
        progress = ops.where(reset, self._rebuild + self._release, ops.number(scored))
        rebuilt = ops.count("steps_rebuilt", progress, blind | is_break(link)) >= self._rebuild
        warm = score >= RELEASE_LEVEL
        low = ops.count("steps_low", ops.where(warm, 0, progress), warm)
        ends = scored & rebuilt & (low >= self._release)
        if self._latch:
            ends = ends & ops.no(ops.latest("latched", high, high))
        return ops.latest("ringing", high, high | ends), rebuilt


def is_decided(status: Value) -> Value:
    """Say whether a status passes judgement on the robot, and not on its data."""
    return (status <= ANOMALY) | (status == CHANGED)


def statuses_of(links: np.ndarray, scores: np.ndarray, dt: float) -> np.ndarray:
    """Return the statuses of one robot's scores, which are NaN where a step was not scored."""
    link, score = (np.asarray(array, np.float32)[:, None] for array in (links, scores))
    ops = Stretch({}, len(link), 1)
    return ops.rows(Alarm(dt)(ops, link, score, ~np.isnan(score))[0])[:, 0].astype(np.int8)


def anomalies(statuses: np.ndarray) -> list[tuple[int, int]]:
    """Return the start and end of each anomaly. Only an `ok` or `changed` step ends one."""
    decided = np.flatnonzero(is_decided(statuses))
    edges = np.flatnonzero(np.diff(statuses[decided] == ANOMALY, prepend=False, append=False))
    steps = np.append(decided, len(statuses))[edges].tolist()
    return list(zip(steps[::2], steps[1::2], strict=True))
