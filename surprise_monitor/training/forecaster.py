"""Fit the default method's forecast: ridge regression, then a network on what that misses."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.linalg import block_diag
from torch import nn

from surprise_monitor.detector import kinds, timing
from surprise_monitor.detector.memory import MARKERS
from surprise_monitor.detector.methods.default import DEGREES_OF_FREEDOM, DefaultMethod
from surprise_monitor.training import roles
from surprise_monitor.training.dataset import PowerUp, remembered
from surprise_monitor.training.layout import Layout, for_fitting
from surprise_monitor.training.soap import Soap

LOG_SCALE_RANGE = (-4.0, 2.5)  # about the ridge regression's miss
MISS_FLOOR = 1e-3  # in standard deviations of the channel
LEARNING_RATE = 6e-3
CURVE_POINTS = 20
GAPS_PER_STEP, RESTARTS_PER_STEP = 0.004, 0.002
DAY_SECONDS, LEAST_DAYS = 60.0, 4  # a shorter run would be learned by heart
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
    long_imu_memory: bool

    @classmethod
    def for_data(cls, transitions: int) -> Recipe:
        """Slide between what was best at 9,000 transitions and at 400,000."""

        def between(little: float, much: float) -> float:
            logs = np.interp(math.log(transitions), np.log([9e3, 4e5]), np.log([little, much]))
            return math.exp(logs)

        return cls(
            members=max(round(between(3, 0.5)), 1),
            # The method adds a constant unit, and products run fastest on multiples of 16.
            hidden=16 * round(between(48, 128) / 16) - 1,
            batch=128 * round(between(256, 1024) / 128),
            steps=round(between(800, 10_000)),
            weight_decay=between(0.7, 0.02),
            whitening_floor=between(0.3, 0.01),
            # With little data, a long memory lets the network learn each run by heart.
            long_memory=transitions > 100_000,
            long_imu_memory=transitions > 20_000,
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
    """Members that share only their mix, so that their forecasts can be averaged.

    A channel that holds its samples stays out of the mix, so that its held steps can be left out.
    Each long run has biases of its own, which the stored forecast leaves at 0. Otherwise it would
    learn to tell the day from its memory, and would adapt to a fault in the same way.
    """

    mixable: torch.Tensor

    def __init__(
        self, members: int, inputs: int, hidden: int, repeaters: np.ndarray, days: int
    ) -> None:
        super().__init__()
        outputs = len(repeaters)
        self.register_buffer("mixable", torch.from_numpy(np.outer(~repeaters, ~repeaters)))
        self.first, self.second = _Layer(members, inputs, hidden), _Layer(members, hidden, hidden)
        self.head = _Layer(members, hidden, 2 * outputs, gain=0.1)
        self.linear = nn.Parameter(torch.zeros(members, inputs, outputs))
        self.days = nn.Parameter(torch.zeros(days + 1, hidden + outputs))
        self.mix = nn.Parameter(torch.zeros(1, outputs, outputs))

    def mixing(self) -> torch.Tensor:
        return self.mix[0] * self.mixable + torch.eye(self.mix.shape[1], device=self.mix.device)

    def forward(
        self, inputs: torch.Tensor, targets: torch.Tensor, fresh: torch.Tensor, day: torch.Tensor
    ) -> torch.Tensor:
        """Return the mean Student-t NLL per channel, less its constant."""
        first = self.first(inputs)
        if len(self.days) > 1:
            own = self.days[1:] - self.days[1:].mean(dim=0)
            biases = nn.functional.embedding(day[..., 0], torch.cat([0 * own[:1], own]))
            first, targets = (
                first + biases[..., : first.shape[-1]],
                targets - biases[..., first.shape[-1] :],
            )
        hidden = nn.functional.silu(self.second(nn.functional.silu(first)))
        centre, log_scale = self.head(hidden).chunk(2, dim=-1)
        log_scale, nu = log_scale.clamp(*LOG_SCALE_RANGE), DEGREES_OF_FREEDOM
        mixing = self.mixing()
        z = (targets - centre - inputs @ self.linear) @ mixing * torch.exp(-log_scale)
        nll = (nu + 1) / 2 * torch.log1p(z * z / nu) + log_scale
        return (nll * fresh).mean() - torch.linalg.slogdet(mixing)[1] / len(mixing)


class _Ridge:
    """Whitens the memory, and takes its best linear forecast off the targets."""

    def __init__(
        self,
        memory: np.ndarray,
        targets: np.ndarray,
        fresh: np.ndarray,
        used: np.ndarray,
        floor: float,
    ) -> None:
        every = max(len(memory) // _SAMPLE, 1)
        memory, targets = memory[::every].astype(float), targets[::every].astype(float)
        rows = len(DefaultMethod.memory_decay)
        channels = memory.shape[1] // rows
        # What matters in a longer memory is how far it lies from the present step.
        contrast = np.diag(1 - DefaultMethod.memory_decay.astype(float))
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
        squares = np.square(targets - self.offset - inputs @ self.weight) * fresh[::every]
        self.miss = np.maximum(
            np.sqrt(squares.sum(axis=0) / (fresh[::every].sum(0) + 1)), MISS_FLOOR
        )

    def transform(self, memory: np.ndarray, targets: np.ndarray) -> None:
        """Work in place, because the memory is by far the largest array in training."""
        whiten, weight = self.whiten.astype(np.float32), self.weight.astype(np.float32)
        for start in range(0, len(memory), 8192):
            rows = slice(start, start + 8192)
            memory[rows] = (memory[rows] - self.mean.astype(np.float32)) @ whiten
            targets[rows] = (targets[rows] - self.offset - memory[rows] @ weight) / self.miss


def _with_breaks(run: PowerUp, rng: np.random.Generator) -> PowerUp:
    """Add gaps and cold starts, so that the model learns how little it knows after them."""
    link, obs = run.link.copy(), run.obs.copy()
    link[rng.random(len(link)) < RESTARTS_PER_STEP] = timing.JUMP
    for start in np.flatnonzero(rng.random(len(link)) < GAPS_PER_STEP):
        obs[start : start + min(rng.geometric(0.5), timing.SHORT_GAP)] = np.nan
    return PowerUp(obs, run.action, link)


def _examples(
    runs: Sequence[PowerUp], days: np.ndarray, arrays: dict[str, np.ndarray], layout: Layout
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the memories, the next scored values, which of those are fresh, and their days."""
    decay, size = DefaultMethod.memory_decay, sum(len(run.link) for run in runs)
    memory = np.empty((size, len(decay) * (len(layout.labels) + MARKERS)), np.float32)
    targets, count = np.empty((size, len(layout.scored)), np.float32), 0
    fresh, of_day = np.empty(targets.shape, bool), np.empty((size, 1), np.int64)
    for run, day in zip(runs, days, strict=True):
        for steps in remembered(run, arrays, decay):
            rows = slice(count, count := count + len(steps.obs))
            memory[rows], targets[rows] = steps.memory, steps.obs[:, layout.scored]
            fresh[rows], of_day[rows] = layout.fresh(steps), day
    return memory[:count], targets[:count], fresh[:count], of_day[:count]


def fit_forecaster(
    training: Sequence[PowerUp],
    validation: PowerUp,
    arrays: dict[str, np.ndarray],
    layout: Layout,
    recipe: Recipe,
    seed: int,
    progress: Callable[[int], object],
) -> tuple[dict[str, np.ndarray], dict[str, list[float]]]:
    """Return the forecast's arrays, and its learning curves. Validation data is only watched."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    long = [len(run.link) * layout.dt >= DAY_SECONDS for run in training]
    days = np.cumsum(long) * long * (sum(long) >= LEAST_DAYS)
    examples = _examples(
        [_with_breaks(for_fitting([run]), rng) for run in training], days, arrays, layout
    )
    watched = _examples([validation.part(slice(20_000))], np.zeros(1, int), arrays, layout)
    used = np.ones((len(DefaultMethod.memory_decay), examples[0].shape[1] // 3), bool)
    used[-1, :-3] = recipe.long_memory
    # A gyro's bias shows only as it adds up against gravity.
    used[-1, :-3] |= kinds.having(layout.labels, kinds.GRAVITY, kinds.GYRO) & recipe.long_imu_memory
    # Physics does not depend on a command, and a forecast that leans on one fails at new ones.
    used[:, roles.having(roles.COMMAND, layout.roles)] = False
    used[:, np.flatnonzero(roles.planned(layout.labels, arrays["action_gain"]))] = False
    ridge = _Ridge(*examples[:3], used, recipe.whitening_floor)
    ridge.transform(*examples[:2])
    ridge.transform(*watched[:2])
    fitted, held_out = ([torch.from_numpy(a).to(device) for a in s] for s in (examples, watched))
    inputs = fitted[0]

    network = _Network(
        recipe.members, inputs.shape[1], recipe.hidden, layout.repeaters, days.max()
    ).to(device)
    optimiser = Soap(network.parameters(), recipe.weight_decay)
    curves: dict[str, list[float]] = {"epoch": [], "training": [], "validation": []}
    losses = []
    for step in range(1, recipe.steps + 1):
        rows = torch.from_numpy(rng.integers(len(inputs), size=(recipe.members, recipe.batch)))
        loss = network(*(nn.functional.embedding(rows.to(device), a) for a in fitted))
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
    return _folded(network, ridge, layout.scored, len(arrays["obs_mean"])), curves


def _folded(
    network: _Network, ridge: _Ridge, scored: list[int], width: int
) -> dict[str, np.ndarray]:
    """Fold the members, ridge regression and scales into the one network of `DefaultMethod`."""
    weights = {name: value.double().cpu().numpy() for name, value in network.state_dict().items()}
    mixing = network.mixing().detach().double().cpu().numpy()
    scaled_mixing = mixing / ridge.miss[:, None]
    one = len(ridge.mean) // len(DefaultMethod.memory_decay) - 3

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
