"""Run a walking policy in NumPy: an ELU network, optionally behind one LSTM or GRU layer."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from surprise_monitor.errors import InputError, listing
from surprise_monitor.files import read_npz

MAX_POLICY_BYTES = 1 << 28  # far above any walking policy
_MEMORY = [f"memory.{name}_l0" for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")]


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def read_policy(path: Path) -> dict[str, np.ndarray]:
    return read_npz(path, "policy", MAX_POLICY_BYTES)


class Policy:
    """A batch of controllers, from weights saved under torch's names."""

    def __init__(
        self, weights: dict[str, np.ndarray], name: str, inputs: int, actions: int, robots: int
    ) -> None:
        layers = sorted(int(m[1]) for k in weights if (m := re.match(r"actor\.(\d+)\.weight", k)))
        actor = [f"actor.{n}.{part}" for n in layers for part in ("weight", "bias")]
        memory = _MEMORY if any(key.startswith("memory.") for key in weights) else []
        if not actor or set(weights) != {*actor, *memory}:
            raise InputError(
                f"{name} must hold actor.N.weight and actor.N.bias and, if recurrent, "
                f"{listing(_MEMORY)}; found {listing(weights, 20)}"
            )
        self._actor = [
            (weights[f"actor.{n}.weight"].T.copy(), weights[f"actor.{n}.bias"]) for n in layers
        ]
        self._memory = [weights[key].T for key in memory]
        first = self._memory[0] if memory else self._actor[0][0]
        found = (first.shape[0], self._actor[-1][0].shape[1])
        if found != (inputs, actions):
            raise InputError(
                f"{name} takes {found[0]} inputs and gives {found[1]} actions, but the "
                f"robot has {inputs} and {actions}; give the policy that was trained for it"
            )
        self._hidden = np.zeros((robots, len(self._memory[1]) if memory else 0), np.float32)
        self._cell = self._hidden.copy()

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        x = self._remember(inputs) if self._memory else inputs
        for weight, bias in self._actor[:-1]:
            x = x.dot(weight)
            x += bias
            x = np.maximum(x, np.exp(np.minimum(x, 0)) - 1)  # ELU; expm1 is several times slower
        weight, bias = self._actor[-1]
        return np.asarray(x.dot(weight) + bias)

    def reset(self, robots: np.ndarray) -> None:
        if self._memory:
            self._hidden[robots] = self._cell[robots] = 0

    def _remember(self, inputs: np.ndarray) -> np.ndarray:
        input_weight, hidden_weight, input_bias, hidden_bias = self._memory
        fresh = inputs @ input_weight + input_bias
        kept = self._hidden @ hidden_weight + hidden_bias
        size = len(hidden_weight)
        if len(input_bias) == 4 * size:
            admit, keep, candidate, emit = np.split(fresh + kept, 4, axis=1)
            self._cell = _sigmoid(keep) * self._cell + _sigmoid(admit) * np.tanh(candidate)
            self._hidden = _sigmoid(emit) * np.tanh(self._cell)
        else:
            reset, update = np.split(_sigmoid((fresh + kept)[:, : 2 * size]), 2, axis=1)
            candidate = np.tanh(fresh[:, 2 * size :] + reset * kept[:, 2 * size :])
            self._hidden = candidate + update * (self._hidden - candidate)
        return self._hidden
