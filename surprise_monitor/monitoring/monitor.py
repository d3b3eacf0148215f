"""The Python interface: load a model, and step it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from surprise_monitor.detector import timing
from surprise_monitor.detector.alarm import ANOMALY, CHANGED, STATUS_NAMES
from surprise_monitor.detector.channels import Channels
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.threshold import Sensitivity
from surprise_monitor.diagnosis.finding import Finding
from surprise_monitor.errors import InputError
from surprise_monitor.monitoring.batch import BatchScorer
from surprise_monitor.monitoring.tracker import Tracker

_STATUS_ARRAY = np.array(STATUS_NAMES)


class Verdict(NamedTuple):
    """One step's result. For a batch, each field holds one entry per robot.

    Attributes:
        surprise: The observation's negative log-likelihood; NaN if it was not scored.
        score: The alarm statistic, where 1 is the alarm level; NaN if it was not scored.
        alarm: True in an anomaly, and whenever the monitor cannot vouch for the robot.
        status: One of ok, anomaly, warming_up, skipped, stale, invalid, paused and changed.
    """

    surprise: Any
    score: Any
    alarm: Any
    status: Any
    finding: Callable[[], Any]

    @property
    def channels(self) -> Any:
        """The names of the suspect channels, worst first. It is empty outside an anomaly."""
        return self._each("channels")

    @property
    def fault(self) -> Any:
        """The likely kind of fault, or "unknown"."""
        return self._each("fault")

    @property
    def cause(self) -> Any:
        """What is wrong in words, such as "FR_calf_joint is 25% weak". Empty outside an anomaly."""
        return self._each("words")

    def _each(self, name: str) -> Any:
        found = self.finding()
        if isinstance(found, Finding):
            return getattr(found, name)
        return [getattr(one, name) for one in found]


class Monitor:
    """Watches one robot, or a batch of robots that step together."""

    def __init__(self, model: Model, latch: bool = False) -> None:
        self.model, self._latch = model, latch
        self._clock = timing.StepClock(model.dt)
        self._tracker = Tracker(model, latch)
        self._batch: BatchScorer | None = None
        self._shapes: tuple[tuple[int, ...], ...] | None = None
        self._reset: Any = None
        self._statuses = np.zeros(0)
        self._no_action = np.zeros(0, np.float32)

    @classmethod
    def load(
        cls,
        path: str | Path,
        *,
        latch: bool = False,
        false_alarms_per_hour: float | None = None,
        preset: str | None = None,
        surprise_threshold: float | None = None,
        limits: Mapping[str, float] | None = None,
    ) -> Monitor:
        """Load a model file, at its own alarm level or at one of the three that can be given."""
        sensitivity = Sensitivity(false_alarms_per_hour, preset, surprise_threshold)
        return cls(Model.load(path).at(sensitivity).within(limits or {}), latch)

    @property
    def problem(self) -> str:
        """The cause of an `invalid` status."""
        return self._clock.problem

    @property
    def change(self) -> Any:
        """What differs from training while the status is `changed`; for a batch, a list."""
        if not self._batch:
            return self._tracker.what_changed() if self._tracker.status == CHANGED else ""
        changed = (self._statuses == CHANGED).tolist()
        return [self._batch.what_changed(n) if yes else "" for n, yes in enumerate(changed)]

    def step(
        self, observation: ArrayLike, action: ArrayLike | None = None, time: float | None = None
    ) -> Verdict:
        """Score an observation, and take the action that was chosen from it.

        Both are in the model's channel order. With `time`, in seconds, gaps, repeats, clock jumps
        and a wrong rate are noticed.
        """
        try:
            # Copies, since they are remembered and a caller may fill the same arrays again.
            obs = np.array(observation, np.float32)
            acts = action is not None and self.model.action.width
            act = np.array(action, np.float32) if acts else self._no_action
        except (TypeError, ValueError) as error:
            raise InputError(
                f"the observation and action must be arrays of numbers: {error}"
            ) from None
        if (obs.shape, act.shape) != self._shapes:
            self._accept_shapes(obs, act)
        link = 1 if time is None else self._clock.link(time)
        if self._batch:
            return self._step_batch(self._batch, obs, act, link)
        if self._reset is not None and link != timing.DROPPED:
            link, self._reset = min(link, timing.RESET), None
        tracker = self._tracker
        surprise, score, status, alarm = tracker.observe(obs, link)[:4]
        tracker.act(act)
        finding = tracker.finding if status == ANOMALY else Finding
        return Verdict(surprise, score, alarm, STATUS_NAMES[status], finding)

    def reset(self, mask: ArrayLike | None = None) -> None:
        """Start a new episode and release the latch: for every robot, or where `mask` is true."""
        if self._shapes is None:
            return
        robots = self._batch.robots if self._batch else 1
        chosen = np.ones(robots, bool) if mask is None else np.asarray(mask, bool).ravel()
        if chosen.shape != (robots,):
            raise InputError(
                f"the mask must have one entry per robot, {robots}; found {chosen.size}"
            )
        if self._batch:
            self._batch.unlatch(chosen)
        elif chosen[0]:
            self._tracker.unlatch()
        if chosen.any():
            self._reset = chosen if self._reset is None else chosen | self._reset
        if chosen.all():
            self._clock.restart()

    def _accept_shapes(self, obs: np.ndarray, action: np.ndarray) -> None:
        if obs.ndim not in (1, 2) or not obs.size:
            raise InputError(
                f"the observation must be [channels] or [robots, channels], found {obs.shape}"
            )
        self.model.obs.order_in(Channels("obs", obs.shape[-1]))
        self.model.action.order_in(Channels("action", action.shape[-1] if action.ndim else 1))
        if action.size and action.shape[:-1] != obs.shape[:-1]:
            raise InputError(
                f"the action has shape {action.shape}, but the observation {obs.shape}"
            )
        if self._shapes is not None and (self._reset is None or not self._reset.all()):
            raise InputError(
                f"this monitor began with observations of shape {self._shapes[0]}, "
                f"found {obs.shape}; call reset() before a batch of another size"
            )
        self._shapes = obs.shape, action.shape
        self._tracker, self._reset = Tracker(self.model, self._latch), None
        self._batch = BatchScorer(self.model, len(obs), self._latch) if obs.ndim == 2 else None

    def _step_batch(
        self, batch: BatchScorer, obs: np.ndarray, action: np.ndarray, link: int
    ) -> Verdict:
        links = np.full((1, len(obs)), link)
        if self._reset is not None and link != timing.DROPPED:
            links[0, self._reset], self._reset = min(link, timing.RESET), None
        scores = batch.score(obs[None], action.reshape(1, len(obs), self.model.action.width), links)
        surprise, score, status, alarm, findings = (column[0] for column in scores[:5])
        self._statuses = status
        return Verdict(
            surprise,
            score,
            alarm,
            _STATUS_ARRAY[status],
            lambda: [f or Finding() for f in findings],
        )
