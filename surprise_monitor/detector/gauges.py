"""Read physical quantities off the robot's condition, and hold them against their limits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector.alarm import RELEASE_LEVEL
from surprise_monitor.detector.engine import Engine, Value
from surprise_monitor.detector.intake import Arrays

# The rows of the bounds: past a limit, worse than earlier in this run, and not ordinary.
LIMIT, DECLINE, ORDINARY = range(3)
DOUBT_FOR_A_CHANGE = 0.5  # a wrong `changed` costs less than a wrong alarm
FULL_ENOUGH = 0.5  # for a run's reference: later is surer, but misses an early decline
_UNITLESS = ("misfit", "sensor_offset")  # these measure by the forecast's own accuracy
# A gauge of the whole robot, its ordinary size, the widening per such step beyond it, and of what.
_WIDENINGS = (
    ("all_strength", 4.5, 1.8, ("strength", "offset", "gyro_bias", "load", *_UNITLESS)),
    ("all_misfit", 0.055, 1.0, _UNITLESS),
)
RETUNED = 0.02  # a smaller change of the gains' factor moves no gauge near its limit
RETUNING_PERIODS = 90  # the mean needs a few of its lengths to forget old gains


class Gauge(NamedTuple):
    """What one reading is of. `channel` is the observation channel to blame, or -1."""

    quantity: str
    channel: int
    unit: str = ""


class Findings(NamedTuple):
    """Each gauge's reading, its change during this run, and its ratios to the three bounds."""

    readings: np.ndarray
    changes: np.ndarray
    to_limit: np.ndarray
    to_decline: np.ndarray
    to_ordinary: np.ndarray

    @classmethod
    def of(cls, findings: np.ndarray) -> Findings:
        """Unpack what `Gauges` returns, whose last entry is how full the mean was."""
        return cls(*np.split(findings[..., :-1], len(cls._fields), axis=-1))


def _held_high(ops: Engine, name: str, ratio: Value, ends: Value) -> Value:
    """Say whether a ratio has reached 1, and has not fallen clearly below that since."""
    return ops.latest(name, ratio >= 1, ends & ((ratio >= 1) | (ratio < RELEASE_LEVEL)))


class Gauges:
    def __init__(self, arrays: Arrays, gauges: Sequence[Gauge], bounds: np.ndarray) -> None:
        """`bounds` is [3, 2, gauges]: how far each reading may go down, and up."""
        self._map, self._setups = arrays["gauges"], arrays["setups"]
        self._doubt, self._doubt_in_a_run, self._crosstalk = arrays["doubt"]
        self._bounds = [(down, up) for down, up in bounds.astype(np.float32)]
        quantities = np.array([gauge.quantity for gauge in gauges])
        self._count, self._misfits = len(gauges), (quantities == "misfit").astype(np.float32)
        self._widenings = [
            (
                np.flatnonzero(quantities == whole),
                ordinary,
                slope,
                np.isin(quantities, parts).astype("f4"),
            )
            for whole, ordinary, slope, parts in _WIDENINGS
            if whole in quantities
        ]
        # A set-up that is forecast worse than the newest also differs more from day to day.
        worst = np.abs(self._setups * self._misfits).max(axis=1, keepdims=True)
        self._slacks = np.abs(self._setups) * (quantities == "all_misfit") + worst * self._misfits
        self.no_findings = np.zeros(len(Findings._fields) * len(gauges) + 1, np.float32)

    def __call__(
        self,
        ops: Engine,
        ends: Value,
        mean: Value,
        full: Value,
        unsure: Value,
        nats: Value,
        factor: Value,
    ) -> tuple[Value, Value, Value]:
        """Return the findings, their worst ratio to a limit if past it, and whether any is unusual.

        They are taken against the nearest of the set-ups that the model knows.
        """
        readings, count = mean.dot(self._map), self._count
        # A large difference of any kind leaks into every gauge, in step with its size.
        leaks = self._crosstalk * ops.root(ops.most(nats, 0.0))
        doubt = np.maximum(self._doubt * unsure, leaks)
        milder = np.maximum(self._doubt * (unsure * DOUBT_FOR_A_CHANGE), leaks)
        change = self._change(ops, ends, readings, full, factor)
        decline = self._ratios(change, DECLINE, np.maximum(self._doubt_in_a_run * unsure, leaks))
        # A young mean still holds the misses from before the forecast was corrected.
        leniency = 1 + self._misfits * (ops.root(unsure) - 1)
        nearest, findings = None, None
        for setup, slack in zip(self._setups, self._slacks, strict=True):
            differs = readings - setup
            past = self._ratios(differs, LIMIT, doubt) / (leniency * self._allowance(ops, differs))
            unusual = self._ratios(differs, ORDINARY, np.maximum(milder, slack))
            found = ops.joined([differs, change, past, decline, unusual, ops.vector([full])])
            distance = ops.largest(past + unusual)
            if nearest is not None:
                found = ops.where(distance < nearest, found, findings)
                distance = ops.least(distance, nearest)
            nearest, findings = distance, found
        assert findings is not None
        worst = ops.largest(findings[..., 2 * count : 4 * count])
        unusual = ops.largest(findings[..., 4 * count : 5 * count])
        past = ops.where(_held_high(ops, "past", worst, ends), worst, 0.0)
        return findings, past, _held_high(ops, "unusual", unusual, ends)

    def _change(
        self, ops: Engine, ends: Value, readings: Value, full: Value, factor: Value
    ) -> Value:
        """Return each reading less its value when the mean first half filled under these gains."""
        before = ops.previous("last_factor", factor, ends)
        retuned = ends & (before > 0) & (abs(factor - before) > RETUNED)
        waited = ops.count("since_retuning", ops.number(ends), retuned) > RETUNING_PERIODS
        was_retuned = ops.latest("was_retuned", retuned, retuned)
        ready = (full > FULL_ENOUGH) & (waited | ops.no(was_retuned))
        was_ready = ops.previous("was_ready", ready, ends)
        return readings - ops.latest("reference", readings, ends & ops.no(ready & was_ready))

    def _allowance(self, ops: Engine, readings: Value) -> Value:
        """Widen the parts' limits up to twice when all differ, since no two show it alike."""
        widening: Value = 0.0
        for whole, ordinary, slope, parts in self._widenings:
            beyond = abs(ops.picks(readings, whole)[0]) / ordinary - 1
            widening = np.maximum(parts * ops.least(ops.most(beyond, 0.0) * slope, 1.0), widening)
        return 1 + widening

    def _ratios(self, readings: Value, row: int, doubt: Value) -> Value:
        down, up = self._bounds[row]
        return np.abs(readings) / np.maximum(np.where(readings > 0, up, down), doubt)
