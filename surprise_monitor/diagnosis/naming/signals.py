"""Each part's misses over the latest steps, and what each fault would have put into them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surprise_monitor.diagnosis.mechanics import checkable
from surprise_monitor.diagnosis.motors import NONE
from surprise_monitor.diagnosis.naming.history import History
from surprise_monitor.diagnosis.naming.parts import Parts
from surprise_monitor.diagnosis.tiny import TINY

MISSES = ("main", "rate", "force", "motion", "second", "jump")
CAUSES = ("one", "effort", "direction", "lateness", "drive", "instant")
LEAST_JUMP = 1e-3  # of a channel's spread; a joint at rest must not make its usual jump nothing


class Signals(NamedTuple):
    """Arrays of [T, parts], with zeros at the steps that were not scored.

    Attributes:
        misses: Each in its usual size. They are the forecast's of the part's three channels; those
            of its check against motion and of its second one, against torque or gravity; and its
            change, less what its speed or the forecast accounts for.
        scales: Those sizes, for the last three.
        causes: The terms of `diagnosis.motors`, and a constant.
        repeats: Whether one of its channels repeated exactly.
        raw: The forecast's miss of its main channel, in that channel's unit.
    """

    misses: dict[str, np.ndarray]
    scales: dict[str, np.ndarray]
    causes: dict[str, np.ndarray]
    repeats: np.ndarray
    raw: np.ndarray


def signals(parts: Parts, history: History) -> Signals:
    model, scored, spread = parts.model, history.scored[:, None], parts.spread
    place = np.full(len(model.labels) + 1, NONE)
    place[model.scored] = range(len(model.scored))
    miss = np.where(scored, history.miss, np.float32(0))
    sized = 2 * np.sign(miss) * np.sqrt(np.expm1(np.where(scored, history.spread, np.float32(0))))
    slots = {"main": parts.main, "rate": parts.rate, "force": parts.force}
    misses = {name: spread(sized, place[channels]) for name, channels in slots.items()}
    raw = miss @ parts.unmix

    rows = checkable(history.scored)
    before, now = history.values[rows - 1], history.values[rows]
    found, scales = _checks(parts, history.values, rows)
    speeds = spread(before + now, parts.rate) * (model.dt / 2)
    jumps = np.where(parts.steps_by_rate, (now - before)[:, parts.main] - speeds, raw[rows])
    older_half = np.abs(jumps[: max(len(rows) // 2, 1)]) if len(rows) else np.ones_like(raw)
    scales["jump"] = older_half.mean(axis=0) + LEAST_JUMP / model.arrays["obs_gain"][parts.main]
    found |= {"jump": jumps, "one": np.ones_like(jumps)}
    same = now == before
    found["repeats"] = np.any([spread(same, channels) for channels in slots.values()], axis=0)
    whole = {name: np.zeros_like(raw) for name in (*scales, *CAUSES, "repeats")}
    for name, columns in found.items():
        whole[name][rows] = columns
    misses |= {name: whole[name] / scale for name, scale in scales.items()}
    return Signals(misses, scales, {name: whole[name] for name in CAUSES}, whole["repeats"], raw)


def _checks(
    parts: Parts, values: np.ndarray, rows: np.ndarray
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    mechanics, ones = parts.mechanics, np.ones(len(parts.names), np.float32)
    if not (mechanics and len(rows)):
        return {}, {"motion": ones, "second": ones}

    def either(of_motors: np.ndarray, of_body: np.ndarray) -> np.ndarray:
        return parts.spread(of_motors, parts.motor) + parts.spread(of_body, parts.sensor)

    checks = mechanics(values, rows)
    terms = checks.terms._asdict() | {"instant": checks.torque_effort}
    found = {name: parts.spread(terms[name], parts.motor) for name in CAUSES[1:]}
    found["motion"] = either(checks.effort_miss, checks.body_miss)
    found["second"] = either(checks.torque_miss, checks.turning_miss)
    return found, {
        "motion": either(mechanics.effort_scale, mechanics.body_scale) + TINY,
        "second": either(mechanics.torque_scale, mechanics.turning_scale) + TINY,
    }
