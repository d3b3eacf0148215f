"""A trained model, and its file: arrays and one JSON text in an npz."""

from __future__ import annotations

import json
import math
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from surprise_monitor.detector.channels import Channels
from surprise_monitor.detector.evidence_kernel import EvidenceKernel
from surprise_monitor.detector.kernel import Kernel
from surprise_monitor.detector.modes import GAINS_KEY, GainModes
from surprise_monitor.detector.paper_kernel import PaperKernel
from surprise_monitor.detector.threshold import Sensitivity, Threshold, level_for
from surprise_monitor.errors import InputError, choose
from surprise_monitor.files import read_npz, write_npz

FORMAT_VERSION = 1
HEADER_KEY = "surprise_monitor_model"
MAX_MODEL_BYTES = 1 << 28
METHODS: dict[str, type[Kernel]] = {"default": EvidenceKernel, "paper": PaperKernel}


@dataclass(frozen=True)
class Model:
    """Everything that a robot needs in order to be monitored.

    Attributes:
        scored: The indices of the observation channels that are predicted and scored.
        channel_map: The map that the training data was read with, if there was one.
        training: How the model was made, for people: data, seed, notes and learning curves.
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

    @cached_property
    def kernel(self) -> Kernel:
        return choose("method", self.method, METHODS)(self.arrays)

    @cached_property
    def scored_labels(self) -> tuple[str, ...]:
        labels = self.obs.labels
        return tuple(labels[index] for index in self.scored)

    @property
    def parameter_count(self) -> int:
        learned = ("hidden", "head", "linear", "mix")
        return sum(array.size for name, array in self.arrays.items() if name.startswith(learned))

    def gain_modes(self) -> GainModes | None:
        """Return a new gate for one robot, if this model tells modes by their gains."""
        if GAINS_KEY not in self.arrays:
            return None
        return GainModes(self.arrays[GAINS_KEY], self.obs.labels, self.action.labels, self.dt)

    def at(self, sensitivity: Sensitivity) -> Model:
        """Return this model with another alarm level. It needs no data."""
        return replace(self, threshold=sensitivity.apply(self.threshold, self.kernel.statistic))

    def score(self, surprise: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """Return the alarm statistic, scaled so that 1 is the alarm level."""
        threshold = self.threshold
        on_surprise = threshold.statistic == "surprise"
        statistic = surprise if on_surprise else self.kernel.strength(evidence)
        return (statistic - threshold.baseline) / (threshold.level - threshold.baseline)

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
            if (version := header.pop("version")) != FORMAT_VERSION:
                raise ValueError(
                    f"its format is version {version}, and this release reads {FORMAT_VERSION}"
                )
            for role in ("obs", "action"):
                header[role] = Channels.of(**header[role])
            header["threshold"] = Threshold(**header["threshold"])
            with np.errstate(all="ignore"):  # what overflows is then refused
                floats = {k: v.astype(np.float32, casting="same_kind") for k, v in arrays.items()}
                model = cls(**header, arrays=floats)
                model._check()
        except KeyError as error:
            raise InputError(f"cannot use model {path}: it lacks {error}") from None
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
            raise InputError(f"cannot use model {path}: {error}") from None
        return model

    def _check(self) -> None:
        """Run one step, so that a damaged file fails here and not on the robot."""
        if broken := [name for name, array in self.arrays.items() if not np.isfinite(array).all()]:
            raise ValueError(f"{broken[0]} holds values that are not finite")
        if not 1e-4 <= self.dt <= 10:
            raise ValueError(f"its step length is {self.dt} s")
        kernel = self.kernel
        scaling = [kernel.obs_mean, kernel.obs_gain, kernel.action_mean, kernel.action_gain]
        if [a.shape for a in scaling] != [(self.obs.width,)] * 2 + [(self.action.width,)] * 2:
            raise ValueError("its arrays do not match its channels")
        forecast = kernel.forecast(np.ones(kernel.memory_shape, np.float32).ravel())
        surprise, drive = kernel.compare(np.zeros_like(kernel.obs_mean), forecast)
        shapes = [surprise.shape, drive.shape, kernel.blame(drive).shape]
        if shapes != [(), (math.prod(kernel.evidence_shape),), (len(self.scored_labels),)]:
            raise ValueError("its arrays do not match its scored channels")
        if isinstance(kernel, EvidenceKernel):
            motors = self.arrays["motors"]
            if motors.shape != (3, self.action.width) or (motors[::2] >= self.obs.width).any():
                raise ValueError("its motors do not match its channels")
        if modes := self.gain_modes():
            modes.act(kernel.action_mean)
        if not np.isfinite(self.score(surprise, drive) + level_for(self.threshold.tail, 1)):
            raise ValueError("it gives scores that are not finite")


def is_model(path: str | Path) -> bool:
    return bool(read_npz(path, "file", MAX_MODEL_BYTES, [HEADER_KEY]))
