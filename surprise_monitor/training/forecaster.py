"""Fit the default method's forecast: ridge regression, then a network on what that misses."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.linalg import block_diag
from torch import nn

from surprise_monitor.detector import timing
from surprise_monitor.detector.evidence_kernel import DEGREES_OF_FREEDOM, EvidenceKernel
from surprise_monitor.training.dataset import Run, stretches
from surprise_monitor.training.soap import Soap

LOG_SCALE_RANGE = (-4.0, 2.5)  # about the ridge regression's miss
MISS_FLOOR = 1e-3  # in standard deviations of the channel
LEARNING_RATE = 6e-3
CURVE_POINTS = 20
GAPS_PER_STEP, RESTARTS_PER_STEP = 0.004, 0.002
_SAMPLE = 100_000


@dataclass(frozen=True)
class Recipe:
    """The size of the network and of its training. The forecast is the mean of its `members`."""

    members: int
    hidden: int
    batch: int
    steps: int
    weight_decay: float
    whitening_floor: float
    long_memory: bool

    @classmethod
    def for_data(cls, transitions: int) -> Recipe:
        """Slide between what was best at 9,000 transitions and at 400,000."""

        def between(little: float, much: float) -> float:
            logs = np.interp(math.log(transitions), np.log([9e3, 4e5]), np.log([little, much]))
            return math.exp(logs)

        return cls(
            members=max(round(between(3, 0.5)), 1),
            # The kernel adds a constant unit, and products run fastest on multiples of 16.
            hidden=16 * round(between(48, 128) / 16) - 1,
            batch=128 * round(between(256, 1024) / 128),
            steps=round(between(800, 10_000)),
            weight_decay=between(0.7, 0.02),
            whitening_floor=between(0.3, 0.01),
            # With little data, a long memory lets the network learn each run by heart.
            long_memory=transitions > 100_000,
        )


class _Layer(nn.Module):
    """A linear layer for each member, from [members, rows, inputs]."""

    def __init__(self, members: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(
            torch.empty(members, inputs, outputs).uniform_(-bound, bound) * gain
        )
        self.bias = nn.Parameter(torch.empty(members, outputs).uniform_(-bound, bound))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return torch.baddbmm(self.bias[:, None], inputs, self.weight)


class _Network(nn.Module):
    """Members that share only their mix, so that their forecasts can be averaged."""

    def __init__(self, members: int, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.first, self.second = _Layer(members, inputs, hidden), _Layer(members, hidden, hidden)
        self.head = _Layer(members, hidden, 2 * outputs, gain=0.1)
        self.linear = nn.Parameter(torch.zeros(members, inputs, outputs))
        self.mix = nn.Parameter(torch.zeros(1, outputs, outputs))

    def forward(self, inputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """Return the mean Student-t NLL per channel, less its constant."""
        hidden = nn.functional.silu(self.second(nn.functional.silu(self.first(inputs))))
        centre, log_scale = self.head(hidden).chunk(2, dim=-1)
        log_scale, nu = log_scale.clamp(*LOG_SCALE_RANGE), DEGREES_OF_FREEDOM
        mixing = self.mix[0] + torch.eye(targets.shape[-1], device=targets.device)
        z = (targets - centre - inputs @ self.linear) @ mixing * torch.exp(-log_scale)
        nll = (nu + 1) / 2 * torch.log1p(z * z / nu) + log_scale
        return nll.mean() - torch.linalg.slogdet(mixing)[1] / len(mixing)


class _Ridge:
    """Whitens the memory, and takes its best linear forecast off the targets."""

    def __init__(
        self, memory: np.ndarray, targets: np.ndarray, used: np.ndarray, floor: float
    ) -> None:
        every = max(len(memory) // _SAMPLE, 1)
        memory, targets = memory[::every].astype(float), targets[::every].astype(float)
        rows = len(EvidenceKernel.memory_decay)
        channels = memory.shape[1] // rows
        # What matters in a longer memory is how far it lies from the present step.
        contrast = np.diag(1 - EvidenceKernel.memory_decay[:, 0].astype(float))
        contrast[0, 1:] = -1
        basis = np.kron(contrast, np.eye(channels))
        self.mean = memory.mean(axis=0)
        inputs = (memory - self.mean) @ basis
        spread = inputs.std(axis=0)
        gain = (used.ravel() & (spread > 1e-5)) / np.maximum(spread, 1e-5)
        inputs *= gain
        variances, axes = np.linalg.eigh(inputs.T @ inputs / len(inputs))
        whiten = (axes / np.sqrt(variances.clip(0) + floor)) @ axes.T
        inputs = inputs @ whiten
        self.whiten = basis * gain @ whiten
        self.offset = targets.mean(axis=0)
        gram = inputs.T @ inputs + 1e-3 * np.eye(len(gain))
        self.weight = np.linalg.solve(gram, inputs.T @ (targets - self.offset))
        self.miss = np.maximum((targets - inputs @ self.weight).std(axis=0), MISS_FLOOR)

    def transform(self, memory: np.ndarray, targets: np.ndarray) -> None:
        """Work in place, because the memory is by far the largest array in training."""
        whiten, weight = self.whiten.astype(np.float32), self.weight.astype(np.float32)
        for start in range(0, len(memory), 8192):
            rows = slice(start, start + 8192)
            memory[rows] = (memory[rows] - self.mean.astype(np.float32)) @ whiten
            targets[rows] = (targets[rows] - self.offset - memory[rows] @ weight) / self.miss


def _with_breaks(run: Run, rng: np.random.Generator) -> Run:
    """Add gaps and cold starts, so that the model learns how little it knows after them."""
    link, obs = run.link.copy(), run.obs.copy()
    link[rng.random(len(link)) < RESTARTS_PER_STEP] = timing.JUMP
    for start in np.flatnonzero(rng.random(len(link)) < GAPS_PER_STEP):
        obs[start : start + min(rng.geometric(0.5), timing.SHORT_GAP)] = np.nan
    return Run(obs, run.action, link)


def _examples(
    run: Run, arrays: dict[str, np.ndarray], scored: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    channels = run.obs.shape[1] + run.action.shape[1] + 3
    memory = np.empty((len(run.link), len(EvidenceKernel.memory_decay) * channels), np.float32)
    targets, count = np.empty((len(run.link), len(scored)), np.float32), 0
    for stretch in stretches(run, arrays, EvidenceKernel.memory_decay):
        rows = slice(count, count := count + int(stretch.scored.sum()))
        memory[rows] = stretch.memory[stretch.scored]
        targets[rows] = stretch.obs[stretch.scored][:, scored]
    return memory[:count], targets[:count]


def fit_forecaster(
    training: Run,
    validation: Run,
    arrays: dict[str, np.ndarray],
    scored: list[int],
    commands: list[int],
    recipe: Recipe,
    seed: int,
    progress: Callable[[int], object],
) -> tuple[dict[str, np.ndarray], dict[str, list[float]]]:
    """Return the forecast's arrays, and its learning curves. Validation data is only watched."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    examples = _examples(_with_breaks(training, rng), arrays, scored)
    watched = _examples(Run(*(array[:20_000] for array in validation)), arrays, scored)
    used = np.ones((len(EvidenceKernel.memory_decay), examples[0].shape[1] // 3), bool)
    used[-1, :-3] = recipe.long_memory
    # Physics does not depend on a command, and a forecast that leans on one fails at new ones.
    used[:, commands] = False
    ridge = _Ridge(*examples, used, recipe.whitening_floor)
    ridge.transform(*examples)
    ridge.transform(*watched)
    inputs, targets, *held_out = (torch.from_numpy(a).to(device) for a in (*examples, *watched))

    network = _Network(recipe.members, inputs.shape[1], recipe.hidden, len(scored)).to(device)
    optimiser = Soap(network.parameters(), recipe.weight_decay)
    curves: dict[str, list[float]] = {"epoch": [], "training": [], "validation": []}
    losses = []
    for step in range(1, recipe.steps + 1):
        rows = torch.from_numpy(rng.integers(len(inputs), size=(recipe.members, recipe.batch)))
        loss = network(*(nn.functional.embedding(rows.to(device), a) for a in (inputs, targets)))
        loss.backward()
        optimiser.step(LEARNING_RATE * min(step / 50, 1 - (step - 1) / recipe.steps))
        losses.append(loss.detach())
        progress(1)
        if step * CURVE_POINTS % recipe.steps < CURVE_POINTS:
            with torch.no_grad():
                curves["validation"].append(
                    network(*(a.expand(recipe.members, -1, -1) for a in held_out)).item()
                )
            curves["training"].append(torch.stack(losses).mean().item())
            curves["epoch"].append(step * recipe.batch / len(inputs))
            losses.clear()
    return _folded(network, ridge, scored, len(arrays["obs_mean"])), curves


def _folded(
    network: _Network, ridge: _Ridge, scored: list[int], width: int
) -> dict[str, np.ndarray]:
    """Fold the members, ridge regression and scales into the one network of `EvidenceKernel`."""
    weights = {name: value.double().cpu().numpy() for name, value in network.state_dict().items()}
    mixing = weights["mix"][0] + np.eye(len(scored))
    scaled_mixing = mixing / ridge.miss[:, None]
    one = len(ridge.mean) // len(EvidenceKernel.memory_decay) - 3

    def of_memory(weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
        folded = ridge.whiten @ weight
        folded[one] += bias - ridge.mean @ folded
        return np.asarray(folded)

    mix = np.zeros((width, len(scored)))
    mix[scored] = scaled_mixing
    heads = np.vstack([*weights["head.weight"], weights["head.bias"].sum(axis=0)])
    centre, log_scale = np.hsplit(heads / len(weights["head.weight"]), 2)
    head = np.hstack([centre @ mixing, -log_scale])
    log_root_nu = math.log(DEGREES_OF_FREEDOM) / 2
    head[-1, len(scored) :] -= log_root_nu
    bounds = -np.array(LOG_SCALE_RANGE[::-1]) - log_root_nu
    linear = ridge.weight @ scaled_mixing + weights["linear"].mean(axis=0) @ mixing
    folded = {
        "hidden0_weight": of_memory(
            np.hstack(weights["first.weight"]), weights["first.bias"].ravel()
        ),
        "hidden1_weight": block_diag(*weights["second.weight"]),
        "hidden1_bias": weights["second.bias"].ravel(),
        "head_weight": head[:-1],
        "head_bias": head[-1],
        "linear": of_memory(linear, ridge.offset @ scaled_mixing),
        "mix": mix,
        "log_volume": np.linalg.slogdet(scaled_mixing)[1],
        "log_precision_range": np.repeat(bounds[:, None], len(scored), axis=1),
    }
    return {name: np.array(array, np.float32, order="C") for name, array in folded.items()}
