"""Train the surprise paper's network, with the paper's settings."""

from __future__ import annotations

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from surprise_monitor.detector.memory import MARKERS
from surprise_monitor.detector.methods.paper import HIDDEN_LAYERS, LOG_VARIANCE_RANGE, PaperMethod
from surprise_monitor.files import atomic
from surprise_monitor.training.runs import PowerUp
from surprise_monitor.training.steps import remembered

# The paper's settings.
HIDDEN = 256
BATCH = 256
RATE = 1e-3
WEIGHT_DECAY = 1e-4
MAX_EPOCHS = 100
PATIENCE = 20
MOST_SLOPE = 1.0

LEAST_SPREAD = 0.01  # so that a constant channel can be z-scored
FIRST_LOG_VARIANCE = -2.0  # a forecast soon misses by much less than the spread
_ROWS_AT_ONCE = 8192  # bounds the memory that validation takes
_CURVES = ("epoch", "training", "validation", "validation_mse")


class PaperNetwork(nn.Module):
    """Maps a z-scored observation and action to the next observation's mean and log-variance."""

    def __init__(self, obs: int, actions: int) -> None:
        super().__init__()
        widths = [obs + actions] + [HIDDEN] * (HIDDEN_LAYERS - 1)
        blocks = [(nn.Linear(width, HIDDEN), nn.LayerNorm(HIDDEN), nn.ReLU()) for width in widths]
        self.body = nn.Sequential(*(layer for block in blocks for layer in block))
        self.mean, self.log_variance = nn.Linear(HIDDEN, obs), nn.Linear(HIDDEN, obs)
        nn.init.zeros_(self.log_variance.weight)
        nn.init.constant_(self.log_variance.bias, FIRST_LOG_VARIANCE)

    def forward(self, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        hidden = self.body(inputs)
        return self.mean(hidden), self.log_variance(hidden).clamp(*LOG_VARIANCE_RANGE)

    def nll(self, inputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """Return each channel's share of the surprise."""
        mean, log_variance = self(inputs)
        return 0.5 * (log_variance + (targets - mean).square() * torch.exp(-log_variance))

    def arrays(self) -> dict[str, np.ndarray]:
        state = self.state_dict()
        tensors = {
            "head_weight": torch.cat([state["mean.weight"], state["log_variance.weight"]]).T,
            "head_bias": torch.cat([state["mean.bias"], state["log_variance.bias"]]),
        }
        for n in range(HIDDEN_LAYERS):
            tensors[f"hidden{n}_weight"] = state[f"body.{3 * n}.weight"].T
            tensors[f"hidden{n}_bias"] = state[f"body.{3 * n}.bias"]
            tensors[f"hidden{n}_norm_weight"] = state[f"body.{3 * n + 1}.weight"]
            tensors[f"hidden{n}_norm_bias"] = state[f"body.{3 * n + 1}.bias"]
        return {name: tensor.contiguous().cpu().numpy() for name, tensor in tensors.items()}


def _examples(
    run: PowerUp, arrays: dict[str, np.ndarray], device: torch.device
) -> list[torch.Tensor]:
    pieces = [
        (steps.memory[:, :-MARKERS], steps.obs)
        for steps in remembered(run, arrays, PaperMethod.memory_decay)
    ]
    return [torch.from_numpy(np.concatenate(part)).to(device) for part in zip(*pieces, strict=True)]


def fit_paper_network(
    training: PowerUp,
    validation: PowerUp,
    arrays: dict[str, np.ndarray],
    epochs: int,
    seed: int,
    progress: Callable[[int], object],
    checkpoint: Path | None = None,
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Return the arrays of the epoch with the best validation NLL, and the learning curves."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.manual_seed(seed)
    inputs, targets = _examples(training, arrays, device)
    held_out = [part.split(_ROWS_AT_ONCE) for part in _examples(validation, arrays, device)]
    network = PaperNetwork(targets.shape[1], inputs.shape[1] - targets.shape[1]).to(device)
    optimiser = torch.optim.AdamW(network.parameters(), RATE, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
    curves: dict[str, list[float]] = {name: [] for name in _CURVES}
    best = copy.deepcopy(network)
    parts: dict[str, Any] = {
        "network": network,
        "best": best,
        "optimiser": optimiser,
        "schedule": schedule,
    }
    if checkpoint and checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        for name, part in parts.items():
            part.load_state_dict(saved[name])
        curves = saved["curves"]
        torch.set_rng_state(saved["random"])
        progress(len(curves["epoch"]))
    for epoch in range(len(curves["epoch"]), epochs):
        if epoch and epoch - 1 - np.argmin(curves["validation"]) >= PATIENCE:
            break
        losses = []
        for rows in torch.randperm(len(inputs)).to(device).split(BATCH):
            loss = network.nll(inputs.index_select(0, rows), targets.index_select(0, rows)).mean()
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), MOST_SLOPE)
            optimiser.step()
            losses.append(loss.detach())
        schedule.step()
        with torch.no_grad():
            nll = torch.cat([network.nll(*batch) for batch in zip(*held_out, strict=True)])
            misses = torch.cat([network(x)[0] - y for x, y in zip(*held_out, strict=True)])
        curves["validation_mse"].append(misses.square().mean().item())
        curves["epoch"].append(epoch + 1)
        curves["training"].append(torch.stack(losses).mean().item())
        curves["validation"].append(nll.mean().item())
        progress(1)
        if curves["validation"][-1] <= min(curves["validation"]):
            best.load_state_dict(network.state_dict())
        if checkpoint:
            saved = {name: part.state_dict() for name, part in parts.items()}
            with atomic(checkpoint) as partial:
                torch.save(saved | {"curves": curves, "random": torch.get_rng_state()}, partial)
    return best.arrays(), curves
