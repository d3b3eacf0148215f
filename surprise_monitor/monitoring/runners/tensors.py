"""The runner for torch tensors on a GPU. Only verdicts, and the rows of a diagnosis, leave it."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from surprise_monitor.detector.model import Model
from surprise_monitor.graph.tensors import TensorProgram
from surprise_monitor.monitoring.runners.recorded import RecordedStep
from surprise_monitor.monitoring.runners.runner import Results, Runner, Wishes


class TensorRunner(Runner):
    """`verdicts` are the last step's, on the device."""

    most_steps = 1
    verdicts: torch.Tensor

    def __init__(self, model: Model, robots: int, wishes: Wishes, device: torch.device) -> None:
        self._step, self._device = RecordedStep(model.detector, wishes), device
        self._program = TensorProgram(self._step.program, robots, device)
        self.state = self._program.state

    def run(self, obs: Any, action: Any, links: np.ndarray) -> Results:
        given = {"observation": obs[0], "action": action[0], "link": links.T}
        found = self._program({name: self._copied(value) for name, value in given.items()})
        self.verdicts = found["verdicts"]
        return Results(
            self.fetched(self.verdicts),
            found.get("history"),
            found.get("blame"),
            lambda row: self._step.detail(self.fetched(found["details"][row])),
        )

    def unlatch(self, robots: np.ndarray) -> None:
        super().unlatch(torch.tensor(robots).to(self._device))  # type: ignore[arg-type]

    def empty(self, *shape: int) -> torch.Tensor:
        with torch.inference_mode(False):  # or it could be written only in that mode
            return torch.empty(shape, dtype=torch.float32, device=self._device)

    def fetched(self, array: torch.Tensor) -> np.ndarray:
        return array.cpu().numpy()

    def _copied(self, value: Any) -> torch.Tensor:
        return torch.as_tensor(value).detach().to(self._device, torch.float32, copy=True)
