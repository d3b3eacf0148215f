"""The model's memory over a stretch of steps of many robots. Training and scoring share it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surprise_monitor.detector.kernel import MARKERS, MAX_SQUARED_DEVIATION
from surprise_monitor.detector.leaky_sum import leaky_sum
from surprise_monitor.detector.timing import LEFT_OUT, RESTART, Continuity


class Stretch(NamedTuple):
    """Steps as [T, N, ...].

    Attributes:
        obs: Normalised, and 0 where it was unusable.
        memory: What the model remembered before each step, flat.
        scored: Where both the observation and a forecast of it exist.
        entry: How each step then entered the memory.
    """

    obs: np.ndarray
    memory: np.ndarray
    scored: np.ndarray
    entry: np.ndarray


class History:
    """Carries each robot's memory from one stretch to the next."""

    def __init__(self, arrays: dict[str, np.ndarray], decay: np.ndarray, robots: int) -> None:
        self._mean = np.concatenate([arrays["obs_mean"], arrays["action_mean"]])
        self._gain = np.concatenate([arrays["obs_gain"], arrays["action_gain"]])
        self._decay = decay
        self._memory = np.ones((robots, len(decay), len(self._mean) + 3), np.float32)
        self._continuity = [Continuity() for _ in range(robots)]
        self._broken = np.ones(robots, bool)

    def advance(self, obs: np.ndarray, action: np.ndarray, links: np.ndarray) -> Stretch:
        steps, robots, width = obs.shape
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.concatenate([obs, action], axis=-1, dtype=np.float32)
            values -= self._mean
            values *= self._gain
            parts = values[..., :width], values[..., width:]
            usable = [np.einsum("tnc,tnc->tn", p, p) < MAX_SQUARED_DEVIATION for p in parts]
        complete = usable[0] & usable[1]
        if not complete.all():
            for part, good in zip(parts, usable, strict=True):
                part[~good] = 0
        scored, entry = self._follow(links, complete)

        memory = np.empty((steps + 1, *self._memory.shape), np.float32)
        memory[0] = self._memory
        memory[1:, ..., :-3] = values[:, :, None]
        memory[1:, ..., -3:] = MARKERS[entry][:, :, None]
        if (restarted := entry == RESTART).any():
            memory[1:][restarted] /= 1 - self._decay
        leaky_sum(memory, self._decay, held=entry == LEFT_OUT, cleared=restarted)
        self._memory = memory[-1]
        return Stretch(parts[0], memory[:-1].reshape(steps, robots, -1), scored & usable[0], entry)

    def _follow(self, links: np.ndarray, complete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Ask `Continuity` about the steps at or just after a break. All others simply follow."""
        scored, entry = np.ones(links.shape, bool), np.ones(links.shape, np.int8)
        broken = np.concatenate([self._broken[None], (links != 1) | ~complete])
        steps, robots = (broken[:-1] | broken[1:]).nonzero()
        for step, robot in zip(steps.tolist(), robots.tolist(), strict=True):
            continuity, link = self._continuity[robot], links.item(step, robot)
            scored[step, robot] = continuity.arrive(link)
            entry[step, robot] = continuity.enter(link, complete.item(step, robot))
        self._broken = broken[-1]
        return scored, entry
