"""The Python interface: load a model, and step it."""

from __future__ import annotations

import math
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
from surprise_monitor.monitoring.runners.runner import ALARM, SCORE, SURPRISE
from surprise_monitor.monitoring.tracker import Tracker

_STATUS_ARRAY = np.array(STATUS_NAMES)


class Verdict(NamedTuple):
    """One step's result. For a batch, each field holds one entry per robot.

    For a batch of torch tensors, the first three are tensors on the same device.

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
        self._shapes: tuple[Any, ...] | None = None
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
        action = action if action is not None and self.model.action.width else self._no_action
        if hasattr(observation, "detach"):
            return self._step_tensors(observation, action, time)
        try:
            obs, act = np.asarray(observation, np.float32), np.asarray(action, np.float32)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"the observation and action must be arrays of numbers: {error}"
            ) from None
        if (obs.shape, act.shape, None) != self._shapes:
            self._accept_shapes(obs.shape, act.shape, None)
        link = 1 if time is None else self._clock.link(time)
        if self._batch:
            return self._step_batch(self._batch, obs, act, link)
        if self._reset is not None and link != timing.DROPPED:
            link, self._reset = min(link, timing.RESET), None
        tracker = self._tracker
        # Copies, since they are remembered and a caller may fill the same arrays again.
        surprise, score, status, alarm = tracker.observe(obs.copy(), link)[:4]
        tracker.act(act.copy())
        finding = tracker.finding if status == ANOMALY else Finding
        return Verdict(surprise, score, alarm, STATUS_NAMES[status], finding)

    def reset(self, mask: ArrayLike | None = None) -> None:
        """Start a new episode and release the latch: for every robot, or where `mask` is true."""
        if self._shapes is None:
            return
        robots = self._batch.robots if self._batch else 1
        chosen = np.ones(robots, bool) if mask is None else np.asarray(_fetched(mask), bool).ravel()
        if chosen.shape != (robots,):
            raise InputError(
                f"the mask must have one entry per robot, {robots}; found {chosen.size}"
            )
        if self._batch:
            self._batch.runner.unlatch(chosen)
        elif chosen[0]:
            self._tracker.unlatch()
        if chosen.any():
            self._reset = chosen if self._reset is None else chosen | self._reset
        if chosen.all():
            self._clock.restart()

    def _step_tensors(self, obs: Any, action: Any, time: float | None) -> Verdict:
        import torch

        if obs.is_cpu or obs.ndim != 2:
            verdict = self.step(_fetched(obs), _fetched(action), time)
            if not self._batch:
                return verdict
            surprise, score, alarm = map(torch.from_numpy, verdict[:3])
            return Verdict(surprise, score, alarm, *verdict[3:])
        shapes = tuple(obs.shape), tuple(np.shape(action)), obs.device
        if shapes != self._shapes:
            self._accept_shapes(*shapes)
        batch: Any = self._batch
        link = 1 if time is None else self._clock.link(time)
        verdict = self._step_batch(batch, obs, torch.as_tensor(action), link)
        found = batch.runner.verdicts
        return Verdict(found[:, SURPRISE], found[:, SCORE], found[:, ALARM] > 0, *verdict[3:])

    def _accept_shapes(self, obs: tuple[int, ...], action: tuple[int, ...], device: Any) -> None:
        """`device` is None for anything in the computer's own memory."""
        if len(obs) not in (1, 2) or 0 in obs:
            raise InputError(
                f"the observation must be [channels] or [robots, channels], found {obs}"
            )
        self.model.obs.order_in(Channels("obs", obs[-1]))
        self.model.action.order_in(Channels("action", action[-1] if action else 1))
        if self.model.action.width and action[:-1] != obs[:-1]:
            raise InputError(f"the action has shape {action}, but the observation {obs}")
        if self._shapes is not None and (self._reset is None or not self._reset.all()):
            raise InputError(
                f"this monitor began with observations of shape {self._shapes[0]} on "
                f"{self._shapes[2] or 'cpu'}, found {obs} on {device or 'cpu'}; "
                "call reset() before a batch of another size or device"
            )
        self._shapes = obs, action, device
        self._tracker, self._reset, self._batch = Tracker(self.model, self._latch), None, None
        if len(obs) == 2:
            # A pause to compile is better at the start than in the middle of a run.
            rows = 0 if device else math.inf
            self._batch = BatchScorer(self.model, obs[0], self._latch, rows=rows)
            self._plain_links = np.ones((1, obs[0]), np.float32)
            if device:
                self._batch.move_to(device)

    def _step_batch(self, batch: BatchScorer, obs: Any, action: Any, link: int) -> Verdict:
        links = self._plain_links
        if link != 1 or self._reset is not None:
            links = links * link
        if self._reset is not None and link != timing.DROPPED:
            links[0, self._reset], self._reset = min(link, timing.RESET), None
        action = action.reshape(1, batch.robots, self.model.action.width)
        verdicts, self._statuses, findings = batch.step(obs[None], action, links)
        return Verdict(
            verdicts[:, SURPRISE],
            verdicts[:, SCORE],
            verdicts[:, ALARM].astype(bool),
            _STATUS_ARRAY.take(self._statuses),
            lambda: [findings.get(robot, Finding)() for robot in range(batch.robots)],
        )


def _fetched(values: Any) -> Any:
    """Return a torch tensor as an array, and anything else as it is."""
    return values.detach().cpu().float().numpy() if hasattr(values, "detach") else values
