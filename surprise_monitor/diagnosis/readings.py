"""Put the robot's condition into words."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surprise_monitor.detector import limits
from surprise_monitor.detector.alarm import RELEASE_LEVEL
from surprise_monitor.detector.gauges import Findings, Gauge
from surprise_monitor.detector.kinds import part_of
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.step import Outputs
from surprise_monitor.diagnosis.words import MOST_TOLD
from surprise_monitor.errors import listing

ADVICE = "the model is out of date: record a few minutes and run `surprise-monitor calibrate`"


class GaugeReading(NamedTuple):
    """`ratio` is 1 at the bound that it was held against."""

    gauge: Gauge
    value: float
    ratio: float
    words: str


def _words(model: Model, gauge: Gauge, value: float) -> str:
    label = model.obs.labels[gauge.channel]
    size, how = abs(limits.shown(gauge, value)), "stronger" if value > 0 else "weaker"
    if gauge.quantity == "sensor_offset":
        value /= model.arrays["obs_gain"].item(gauge.channel)
    return {
        "strength": f"{part_of(label)} is {size:.0f}% {how}",
        "all_strength": f"all motors are {size:.0f}% {how}",
        "delay": f"actions are {size:.0f} ms {'later' if value > 0 else 'earlier'}",
        "load": f"the load is {size:.0f}% {'heavier' if value > 0 else 'lighter'}",
        "misfit": f"{label} is missed by {size:.1f}x as much as the rest",
        "all_misfit": f"the forecast misses by {size:.1f}x as much",
    }.get(gauge.quantity, f"{label} is off by {value:+.2g} {gauge.unit}".strip())


def _beyond(model: Model, values: np.ndarray, ratios: np.ndarray, since: str) -> list[GaugeReading]:
    return [
        GaugeReading(gauge, value, ratio, _words(model, gauge, value) + since)
        for gauge, value, ratio in zip(model.gauges, values.tolist(), ratios.tolist(), strict=True)
        if ratio >= RELEASE_LEVEL
    ]


def _worst_first(found: list[GaugeReading]) -> list[GaugeReading]:
    """A misfit is the symptom of most other readings, so it comes after them."""
    found.sort(key=lambda one: (one.ratio < 1, "misfit" in one.gauge.quantity, -one.ratio))
    worst: dict[Gauge, GaugeReading] = {}
    for one in found:
        worst.setdefault(one.gauge, one)
    return list(worst.values())


def past_limits(model: Model, findings: np.ndarray) -> list[GaugeReading]:
    values, changes, past, decline, _ = Findings.of(findings)
    during = _beyond(model, changes, decline, " than earlier in this run")
    return _worst_first(_beyond(model, values, past, "") + during)


def unusual(model: Model, findings: np.ndarray) -> list[GaugeReading]:
    values, *_, ratios = Findings.of(findings)
    return _worst_first(_beyond(model, values, ratios, ""))


def what_changed(model: Model, step: Outputs) -> str:
    found = []
    if step.mode.factor != 1:
        found.append(f"all gains are {step.mode.factor:.2f}x those of training")
    if len(stirred := np.flatnonzero(model.detector.intake.stirred(step.values))):
        found.append(f"{listing(model.labels[n] for n in stirred)} never moved in training")
    if model.gauges:
        found += [one.words for one in unusual(model, step.assessment.findings)]
    return "; ".join([*(found[:MOST_TOLD] or ["a channel has moved that never did"]), ADVICE])
