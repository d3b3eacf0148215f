"""Steps as the forecast sees them: normalised, and with the memory of those before."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector.engine import State
from surprise_monitor.detector.intake import Arrays, Intake
from surprise_monitor.detector.memory import Memory
from surprise_monitor.detector.stretch import Stretch
from surprise_monitor.training.runs import PowerUp

SPREAD_FLOOR = 1e-6  # of a channel's size; less is float32's rounding of a constant
_ROWS_AT_ONCE = 4096  # bounds the temporary arrays
_SPELL = 48  # steps: three spans of the longest memory


class Steps(NamedTuple):
    """Scored steps as the forecast sees them: the normalised observation, and the flat memory."""

    obs: np.ndarray
    memory: np.ndarray


def remembered(run: PowerUp, arrays: Arrays, decay: np.ndarray) -> Iterator[Steps]:
    """Yield a run's scored steps, a piece at a time."""
    intake, memory = Intake(arrays), Memory(decay, run.obs.shape[1], run.action.shape[1])
    state, readings = State(), run.readings
    for start in range(0, len(run.link), _ROWS_AT_ONCE):
        link = run.link[start : start + _ROWS_AT_ONCE, None].astype(np.float32)
        ops = Stretch(state, len(link), 1)
        _, values, *usable, _, _ = intake(ops, readings[start : start + len(link)], link)
        obs, sums, scored, _ = memory(ops, values, usable[0], usable[1], link)
        scored = ops.rows(scored)[:, 0]
        yield Steps(obs[scored], sums[scored])


def sample_steps(run: PowerUp, arrays: Arrays, decay: np.ndarray, most: int) -> Steps:
    """Return up to about `most` scored steps, spread evenly over a run."""
    every = math.ceil(len(run.link) / most)
    pieces = [[a[::every].copy() for a in steps] for steps in remembered(run, arrays, decay)]
    return Steps(*map(np.concatenate, zip(*pieces, strict=True)))


def sample_spells(run: PowerUp, arrays: Arrays, decay: np.ndarray, count: int) -> list[Steps]:
    """Return up to `count` short spells of scored steps in a row, spread evenly over a run."""
    starts = np.unique(np.linspace(0, max(len(run.link) - 2 * _SPELL, 0), count).astype(int))
    pieces = (run.part(slice(start, start + 2 * _SPELL)) for start in starts.tolist())
    spells = (next(remembered(piece, arrays, decay)) for piece in pieces)
    return [Steps(*(array[-_SPELL:] for array in spell)) for spell in spells if len(spell.obs)]


def normalisation(run: PowerUp, least_spread: float = 0.0) -> dict[str, np.ndarray]:
    """Return each channel's mean and gain. With no least spread, a constant channel's gain is 0."""
    arrays = {}
    usable = np.append(run.transitions, False)
    for role, values in (("obs", run.obs), ("action", run.action)):
        values = values[usable]
        mean = values.mean(axis=0, dtype=float)
        values -= mean.astype(np.float32)
        spread = np.sqrt(np.einsum("tc,tc->c", values, values, dtype=float) / len(values))
        spread = np.maximum(spread, least_spread)
        varies = (spread > SPREAD_FLOOR * np.maximum(np.abs(mean), 1)) | (least_spread > 0)
        arrays[f"{role}_mean"] = mean.astype(np.float32)
        arrays[f"{role}_gain"] = (varies / np.maximum(spread, SPREAD_FLOOR)).astype(np.float32)
    return arrays
