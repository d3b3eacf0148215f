"""Plain rules for what is grossly wrong. They use no forecast, and nothing damps them."""

from __future__ import annotations

import numpy as np

from surprise_monitor.detector.engine import Engine, Value
from surprise_monitor.detector.intake import Arrays
from surprise_monitor.detector.memory import decays
from surprise_monitor.detector.timing import is_counted, steps_in

NO_GUARD, FROZEN, OUT_OF_RANGE, BAD_GAINS, TIPPED = range(5)  # a later one outranks an earlier
GUARD_SCORE = 10.0  # far above the alarm level, so that a guard starts an incident of its own
GLITCH_SECONDS, GLITCH_STEPS = 0.06, 2  # real sensors spike for a sample or two
WITNESS_SECONDS, WITNESS_STEPS = 2.0, 20  # a few strides, over which motion adds up
MOST_ACTIVITY = 1.5  # in usual changes, so that one jump of a witness proves nothing
WITNESSES = 3  # time, the channel's own joint, and the channels that usually move with it
NO_SENSOR, GRAVITY, QUATERNION, ACCELEROMETER = range(4)
SMOOTHING_SECONDS, SMOOTHING_STEPS = 0.5, 2  # a stride, over which impacts cancel
MOST_READING = 1e4  # no IMU reads this, in any unit, and its square is still exact enough
REST_SECONDS, REST_TILT = 0.5, 0.05  # once the smoothing has caught up, which takes 1.5 s


class RangeGuard:
    def __init__(self, dt: float) -> None:
        self._steps = steps_in(GLITCH_SECONDS, dt, GLITCH_STEPS)

    def __call__(self, ops: Engine, outside: Value, present: Value) -> Value:
        if ops.always(present & ops.no(outside)):
            ops.forget("steps_outside")
            return NO_GUARD
        steps = ops.count("steps_outside", ops.number(outside & present), present & ops.no(outside))
        return ops.where(present & (steps >= self._steps), OUT_OF_RANGE, NO_GUARD)


def witness_decay(dt: float, channels: int) -> np.ndarray:
    """Time adds up without end. Motion leaks away, so that a slight one never rings."""
    moving = steps_in(WITNESS_SECONDS, dt, WITNESS_STEPS)
    return np.repeat(decays([np.inf, moving, moving]), channels)


class FrozenGuard:
    """While a channel repeats exactly, adds up how much its witnesses say it should have moved."""

    def __init__(self, arrays: Arrays, dt: float) -> None:
        self.watched = arrays["watched"].astype(int)
        self._pace, self._witnesses = arrays["pace"], arrays["witnesses"]
        self._over_small = arrays["over_small"]
        self._patience = arrays["patience"].ravel()
        self._decay = witness_decay(dt, len(self.watched))
        self._no_testimony = np.zeros_like(self._patience)

    def __call__(
        self, ops: Engine, readings: Value, normalised: Value, usable: Value, link: Value
    ) -> tuple[Value, Value]:
        """Return which watched channels repeat, and their sums over their limits, or two Nones."""
        watched = ops.chosen(readings, self.watched)
        repeats = watched == ops.previous("last_watched", watched, usable)
        before = ops.previous("last_values", normalised, usable)
        if ops.always(usable & (ops.tally(repeats) == 0)):
            ops.forget("frozen")
            return None, None
        counts = usable & is_counted(link) & (ops.tally(repeats) > 0)
        adds = ops.only_where(counts, self._testimony, watched, repeats, normalised, before)
        goes_on = ops.joined([repeats.astype(np.float32)] * WITNESSES)
        if not ops.always(usable):
            goes_on = ops.where(usable, goes_on, 1.0)
        adds = self._no_testimony if adds is None else adds
        return repeats, ops.streak("frozen", adds, self._decay, goes_on)

    def _testimony(
        self, ops: Engine, watched: Value, repeats: Value, now: Value, before: Value
    ) -> Value:
        activity = np.minimum(np.abs(now - before) * self._pace, MOST_ACTIVITY)
        # A sensor at rest may hold zero or next to it for ever, so time says nothing against that.
        size = np.where(repeats, watched, np.float32(0)) * self._over_small
        waiting = np.square(np.minimum(np.abs(size), 1))
        return ops.joined([waiting, activity.dot(self._witnesses)]) * self._patience


def vertical(x: Value, y: Value, z: Value, w: Value) -> list[Value]:
    """Return the world's z axis in the frame of a body with this orientation."""
    return [2 * (x * z - w * y), 2 * (y * z + w * x), w * w + z * z - x * x - y * y]


class TiltGuard:
    """Rings when the robot leans well past any tilt of training, unless it was limp and at rest."""

    def __init__(self, arrays: Arrays, dt: float) -> None:
        self._sensor, *channels = arrays["tilt_channels"].astype(int).tolist()
        self.channels, self._indices = channels, np.array(channels, int)
        *self._usual, self._least_cosine = arrays["tilt_limit"].tolist()
        self._smoothing = steps_in(SMOOTHING_SECONDS, dt, SMOOTHING_STEPS)
        self._rest_steps = steps_in(REST_SECONDS, dt)
        self._glitch_steps = steps_in(GLITCH_SECONDS / 2, dt)

    def direction(self, ops: Engine, readings: Value, present: Value) -> tuple[Value, ...]:
        """Return the vertical in the body's frame, at any length, and whether it is known."""
        parts = ops.picks(readings, self._indices)
        known = present
        for part in parts:
            known = known & (abs(part) < MOST_READING)
        if not ops.always(known):
            parts = [ops.where(known, part, 0.0) for part in parts]
        if self._sensor == QUATERNION:
            parts = vertical(*parts)
        elif self._sensor == ACCELEROMETER:
            # Impacts outweigh gravity, so it is averaged, and is unknown until that has settled.
            parts = self._smoothed(ops, "acceleration", parts, known)
            known = known & (ops.count("accelerations", ops.number(known)) > self._smoothing)
        return *parts, known

    def _smoothed(self, ops: Engine, name: str, parts: list[Value], known: Value) -> list[Value]:
        share = 1 / self._smoothing
        return [
            ops.leaky(f"{name}_{axis}", part * share, 1 - share, known)
            for axis, part in zip("xyz", parts, strict=True)
        ]

    def __call__(
        self,
        ops: Engine,
        readings: Value,
        present: Value,
        usable: Value,
        limp: Value,
        driven: Value,
    ) -> Value:
        if self._sensor == NO_SENSOR:
            return False
        was_upright, usual = ops.stored("was_upright", False), self._usual
        if self._sensor == GRAVITY and ops.always(usable & driven & was_upright):
            x, y, z = ops.picks(readings, self._indices)
            known = True
        else:
            x, y, z, known = self.direction(ops, readings, present)
        size = ops.root(x * x + y * y + z * z)
        leans = known & (x * usual[0] + y * usual[1] + z * usual[2] < self._least_cosine * size)
        upright = driven & known & ops.no(leans)
        if ops.always(upright & was_upright):
            return False
        ops.store("was_upright", upright)
        was_driven = ops.latest("was_driven", driven, driven)
        tipped = ops.count("steps_leaning", ops.number(leans), known & ops.no(leans))
        excused = self._excused(ops, (x, y, z), size, known & limp & ops.no(leans), driven)
        return (tipped >= self._glitch_steps) & was_driven & ops.no(excused)

    def _excused(
        self, ops: Engine, parts: tuple[Value, ...], size: Value, slack: Value, driven: Value
    ) -> Value:
        """A robot that has come to rest limp may be carried or turned over until it is driven."""
        share, moved = 1 / self._smoothing, 0.0
        for axis, part in zip("xyz", parts, strict=True):
            lag = part - ops.leaky(f"rest_{axis}", part * share, 1 - share, slack, driven)
            moved = moved + lag * lag
        still = slack & (ops.root(moved) < REST_TILT * size)
        rested = ops.count("steps_at_rest", ops.number(still), driven | (slack & ops.no(still)))
        at_rest = rested >= self._rest_steps
        return ops.latest("excused", at_rest, at_rest | driven)
