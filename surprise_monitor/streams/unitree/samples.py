"""A robot's latest samples, read at an instant or as their mean over a stretch of time."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from surprise_monitor.streams.unitree.robots import UnitreeRobot
from surprise_monitor.streams.unitree.wire import SAMPLE_SECONDS, STICKS

LEAD_SECONDS = 1.5 * SAMPLE_SECONDS  # an instant uses only samples from before its action
WIDEST_HOLE = 0.011  # s; four lost samples, or half a step, over which a line is still near
WIDEST_SPACINGS = 3.0  # the same, for a source that is slower than a robot
SLOWEST_SPACING = 0.02  # s; a source with less than a sample a step is not bridged further
_OFF_CENTRE = 1e-4  # s; weights whose mean lies further from the instant lack a sample
_INSTANT = 1e-5  # s; a mean over twice this is the line's value
_ROUNDING = 1e-6  # s
_SPACING_SAMPLES = 100  # over which the usual spacing is averaged
_KEPT = 512  # half a second of the fastest robot's


def sample_weight(offset: float) -> float:
    """Return a quadratic B-spline of a sample's distance in seconds from the observation.

    As two clocks drift, the observation slides between samples. The nearest one would make a step
    jump by 2 ms, and a straight line would halve the noise midway. This does neither.
    """
    distance = abs(offset) / SAMPLE_SECONDS
    return 0.75 - distance**2 if distance < 0.5 else max(1.5 - distance, 0) ** 2 / 2


def window_weights(times: Sequence[float], start: float, end: float) -> list[float]:
    """Return each sample's share in the mean, from `start` to `end`, of the line through them."""
    weights = [0.0] * len(times)
    for index, (before, after) in enumerate(pairwise(times)):
        low, high = max(before, start), min(after, end)
        if high > low:
            share, along = (high - low) / (end - start), (low + high) / 2 - before
            weights[index] += share - share * along / (after - before)
            weights[index + 1] += share * along / (after - before)
    return weights


class Samples:
    """Both readings are None across a hole. `xyzw` is the order of the quaternion."""

    def __init__(self, robot: UnitreeRobot) -> None:
        self._robot, self.xyzw = robot, False
        self._recent: deque[tuple[float, bytes]] = deque(maxlen=_KEPT)
        self._spacing, self._spacings = 0.0, 0

    def add(self, time: float, state: bytes) -> None:
        if self._recent:
            self._spacings = min(self._spacings + 1, _SPACING_SAMPLES)
            self._spacing += (time - self._recent[-1][0] - self._spacing) / self._spacings
        self._recent.append((time, state))

    def instant(self, time: float) -> np.ndarray | None:
        weighted: list[tuple[float, float, bytes]] = []
        for at, state in reversed(self._recent):
            if at < time - LEAD_SECONDS:
                break
            if weight := sample_weight(at - time):
                weighted.insert(0, (weight, at - time, state))
        total = sum(weight for weight, _, _ in weighted)
        if not total or abs(sum(weight * at for weight, at, _ in weighted)) > _OFF_CENTRE * total:
            # A lost sample, or a slower source: draw a line across it.
            return self.mean(time - _INSTANT, time + _INSTANT)
        return self._mixed([w / total for w, _, _ in weighted], [state for _, _, state in weighted])

    def mean(self, start: float, end: float) -> np.ndarray | None:
        near: list[tuple[float, bytes]] = []
        for sample in reversed(self._recent):
            if sample[0] >= end:
                near.clear()
            near.append(sample)
            if sample[0] <= start:
                break
        times, states = zip(*near[::-1], strict=True)
        widest = max(WIDEST_HOLE, WIDEST_SPACINGS * min(self._spacing, SLOWEST_SPACING))
        if times[0] > start + _ROUNDING or any(
            after - before > widest for before, after in pairwise(times)
        ):
            return None
        return self._mixed(window_weights(times, start, end), states)

    def _mixed(self, weights: Sequence[float], states: Sequence[bytes]) -> np.ndarray:
        samples = self._robot.observations(states, self.xyzw)
        with np.errstate(invalid="ignore", over="ignore"):
            obs = np.dot(weights, samples)
        obs[-len(STICKS) :] = samples[-1, -len(STICKS) :]
        return np.asarray(obs)
