"""A trained model, and its file: arrays and one JSON text in an npz."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from surprise_monitor.detector import limits
from surprise_monitor.detector.channels import Channels
from surprise_monitor.detector.engine import Engine
from surprise_monitor.detector.gauges import Gauge
from surprise_monitor.detector.methods.default import DefaultMethod
from surprise_monitor.detector.methods.method import Method
from surprise_monitor.detector.methods.paper import PaperMethod
from surprise_monitor.detector.migration import from_version_1
from surprise_monitor.detector.step import Detector
from surprise_monitor.detector.threshold import Sensitivity, Threshold, level_for
from surprise_monitor.errors import InputError, choose
from surprise_monitor.files import read_npz, write_npz

FORMAT_VERSION = 2
HEADER_KEY = "surprise_monitor_model"
MAX_MODEL_BYTES = 1 << 28
STEP_SECONDS = (1e-4, 10)  # from a motor driver's loop to a slow logger
_SCALING = ("mean", "gain")
METHODS: dict[str, type[Method]] = {"default": DefaultMethod, "paper": PaperMethod}


@dataclass(frozen=True)
class Model:
    """Everything that a robot needs in order to be monitored.

    Attributes:
        scored: The indices of the observation channels that are predicted and scored.
        channel_map: The map that the training data was read with, if there was one.
        training: How the model was made, for people: data, seed, notes and learning curves.
        gauges: What each reading of the robot's condition is of.
        limits: Those that the user has set in place of the defaults.
    """

    method: str
    dt: float
    obs: Channels
    action: Channels
    scored: list[int]
    arrays: dict[str, np.ndarray]
    threshold: Threshold
    channel_map: dict[str, Any] | None = None
    training: dict[str, Any] = field(default_factory=dict)
    gauges: list[Gauge] = field(default_factory=list)
    limits: dict[str, float] = field(default_factory=dict)

    @cached_property
    def detector(self) -> Detector:
        return Detector(
            self.arrays,
            choose("method", self.method, METHODS)(self.arrays),
            self.scored,
            self.action.labels,
            self.threshold,
            self.gauges,
            limits.bounds(self.gauges, self.limits),
            self.dt,
        )

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The observation's channels, and then the action's."""
        return self.obs.labels + self.action.labels

    @cached_property
    def scored_labels(self) -> tuple[str, ...]:
        labels = self.obs.labels
        return tuple(labels[index] for index in self.scored)

    @property
    def parameter_count(self) -> int:
        learned = ("hidden", "head", "linear", "mix")
        return sum(array.size for name, array in self.arrays.items() if name.startswith(learned))

    def at(self, sensitivity: Sensitivity) -> Model:
        """Return this model with another alarm level. It needs no data."""
        statistic = METHODS[self.method].statistic
        return replace(self, threshold=sensitivity.apply(self.threshold, statistic))

    def within(self, chosen: Mapping[str, float]) -> Model:
        """Return this model with some of its limits moved."""
        return replace(self, limits=self.limits | limits.checked(chosen))

    def save(self, path: str | Path) -> None:
        header = asdict(replace(self, arrays={})) | {"version": FORMAT_VERSION}
        del header["arrays"]
        write_npz(
            path, {HEADER_KEY: np.frombuffer(json.dumps(header).encode(), "u1"), **self.arrays}
        )

    @classmethod
    def load(cls, path: str | Path) -> Model:
        arrays = read_npz(path, "model", MAX_MODEL_BYTES)
        if HEADER_KEY not in arrays:
            raise InputError(f"{path} is not a model; make one with `surprise-monitor train`")
        try:
            header = json.loads(arrays.pop(HEADER_KEY).tobytes())
            if (version := header.pop("version")) not in (1, FORMAT_VERSION):
                raise ValueError(
                    f"its format is version {version}, and this release reads 1 to {FORMAT_VERSION}"
                )
            for role in ("obs", "action"):
                header[role] = Channels.of(**header[role])
            header["threshold"] = Threshold(**header["threshold"])
            with np.errstate(all="ignore"):  # what overflows is then refused
                floats = {k: v.astype(np.float32, casting="same_kind") for k, v in arrays.items()}
                if version == 1:
                    floats, header["gauges"] = from_version_1(floats, header)
                header["gauges"] = [Gauge(*gauge) for gauge in header["gauges"]]
                model = cls(**header, arrays=floats)
                model._check()
        except KeyError as error:
            raise InputError(f"cannot use model {path}: it lacks {error}") from None
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
            raise InputError(f"cannot use model {path}: {error}") from None
        return model

    def _check(self) -> None:
        """Run a few steps, so that a damaged file fails here and not on the robot."""
        if broken := [name for name, array in self.arrays.items() if not np.isfinite(array).all()]:
            raise ValueError(f"{broken[0]} holds values that are not finite")
        if not STEP_SECONDS[0] <= self.dt <= STEP_SECONDS[1]:
            raise ValueError(f"its step length is {self.dt} s")
        detector, arrays = self.detector, self.arrays
        shapes = [arrays[f"{role}_{part}"].shape for role in ("obs", "action") for part in _SCALING]
        if shapes != [(self.obs.width,)] * 2 + [(self.action.width,)] * 2:
            raise ValueError("its arrays do not match its channels")
        if detector.evidence:
            motors = arrays["motors"]
            if motors.shape != (3, self.action.width) or (motors[::2] >= self.obs.width).any():
                raise ValueError("its motors do not match its channels")
            if not all(-1 <= gauge.channel < self.obs.width for gauge in self.gauges):
                raise ValueError("its gauges do not match its channels")
        # Steps that repeat, across the end of a period, and then a jump, take every branch.
        ops = Engine({"phase": -3})
        for shift in (0, 0, 0, 0, 0, 1, 1):
            obs = arrays["obs_mean"] + shift / np.maximum(arrays["obs_gain"], np.float32(1e-3))
            outputs = detector.step(ops, obs, arrays["action_mean"], 1)
            found = outputs.assessment
            if not np.isfinite(found.surprise + found.strength + found.past_limit):
                raise ValueError("it gives scores that are not finite")
        if detector.blame(found.evidence).shape != (len(self.scored_labels),):
            raise ValueError("its arrays do not match its scored channels")
        if not np.isfinite(level_for(self.threshold.tail, 1)):
            raise ValueError("its alarm level is not finite")


def is_model(path: str | Path) -> bool:
    return bool(read_npz(path, "file", MAX_MODEL_BYTES, [HEADER_KEY]))
