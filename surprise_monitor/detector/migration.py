"""Open a version 1 model as today's.

Its forecast and evidence carry over. It stored nothing to follow a robot's condition with, and its
guards are drawn from each channel's name, mean and spread. `calibrate` supplies the rest.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from surprise_monitor.detector import guards, kinds
from surprise_monitor.detector.blank import blank_condition
from surprise_monitor.detector.gauges import Gauge
from surprise_monitor.detector.intake import HUGE, Arrays
from surprise_monitor.detector.memory import decays
from surprise_monitor.detector.ranges import plausible, stillness

_EVIDENCE_STEPS = (6, 48, 6, 48)  # version 1's own
_RANGE_SPREADS = 4.0  # from the mean to about the ends of the training range, which it did not keep
_TILT, _TILT_SPREADS = 1.0, 6.0  # rad, and spreads: past both, no walking robot is upright
_FROZEN_SECONDS, _FROZEN_STEPS = 1.0, 20  # no live IMU repeats for this long
_SMALL = 1e-3  # of a channel's spread: a sensor at rest may hold such a value
_SATURATED = 20  # its tanh is 1 in a float32


def from_version_1(old: Arrays, header: dict[str, Any]) -> tuple[dict[str, Any], list[Gauge]]:
    new = _guards(
        old, header["obs"].labels, header["action"].labels, header["scored"], header["dt"]
    )
    gauges = []
    if header["method"] == "default":
        new |= _evidence(old, header["scored"])
        gauges = [Gauge("all_misfit", -1)]
    kept = {
        k: v for k, v in old.items() if k not in ("whitening", "evidence_mean", "evidence_gain")
    }
    return kept | {name: np.array(array, np.float32) for name, array in new.items()}, gauges


def _guards(
    old: Arrays, obs: tuple[str, ...], action: tuple[str, ...], scored: list[int], dt: float
) -> dict[str, Any]:
    mean = np.concatenate([old["obs_mean"], old["action_mean"]])
    gain = np.concatenate([old["obs_gain"], old["action_gain"]])
    spread = (gain > 0) / np.maximum(gain, 1e-30)
    # Only an IMU's noise is known never to repeat.
    patience = np.zeros((guards.WITNESSES, len(scored)))
    noisy = kinds.having(obs, kinds.GYRO, kinds.ACCELERATION) & (gain[: len(obs)] > 0)
    patience[0] = noisy[scored] / (max(_FROZEN_SECONDS / dt, _FROZEN_STEPS) + 0.5)
    arrays = {
        "periods": np.zeros(len(mean)),
        "range": plausible(
            mean - _RANGE_SPREADS * spread, mean + _RANGE_SPREADS * spread, obs + action
        ),
        "stillness": stillness(gain == 0, obs + action),
        "watched": scored,
        "pace": np.zeros(len(mean)),
        "witnesses": np.zeros((len(mean), (guards.WITNESSES - 1) * len(scored))),
        "patience": patience,
        "over_small": gain[scored] / _SMALL,
        "tilt_channels": [guards.NO_SENSOR],
        "tilt_limit": [0, 0, 0, -2],
    }
    gravity = np.flatnonzero(kinds.having(obs, kinds.GRAVITY))[:3]
    if len(gravity) == 3 and (length := np.linalg.norm(mean[gravity])) > 0:
        limit = max(_TILT, _TILT_SPREADS * np.linalg.norm(spread[gravity]) / length)
        arrays["tilt_channels"] = [guards.GRAVITY, *gravity]
        arrays["tilt_limit"] = [*mean[gravity] / length, math.cos(min(limit, math.pi)) - 1e-6]
    return arrays


def _evidence(old: Arrays, scored: list[int]) -> dict[str, Any]:
    count, width, whitening = len(scored), len(old["obs_mean"]), old["whitening"]
    means, gains = old["evidence_mean"].reshape(5, count), old["evidence_gain"].reshape(5, count)
    rows = np.zeros((2 * count, 4 * count))
    rows[:count, : 2 * count], rows[count:, 2 * count :] = whitening, np.tile(np.eye(count), 2)
    relations = np.zeros((width + len(old["linear"]), count))
    relations[2 * width + len(old["action_mean"])] = _SATURATED  # on the memory's constant
    slope_mean = np.linalg.lstsq(whitening.T.astype(float), means[:2].ravel(), rcond=None)[0]
    return {
        "relations": relations,
        "response": np.linalg.inv(old["mix"][scored].astype(float)),
        "clue_mean": np.concatenate([slope_mean, means[2]]),
        "clue_caps": [np.full(count, HUGE), np.full(count, HUGE)],
        "repeat_habits": np.zeros((count, 2 * count)),
        "evidence_rows": rows * gains[:4].ravel(),
        "evidence_decay": np.repeat(decays(_EVIDENCE_STEPS), count),
        "evidence_floor": np.full(4 * count, -HUGE),
        "evidence_groups": np.repeat(np.arange(5), count),
        "evidence_blame": np.tile(np.eye(count), (5, 1)),
        "evidence_gains": np.concatenate([np.ones(4 * count), gains[4]]),
        "positions": [],
        "jump_scales": np.zeros((3, 0)),
        "jump_widening": np.zeros((0, 0)),
        **blank_condition(count, ways=count, clues=2 * count, entries=5 * count),
    }
