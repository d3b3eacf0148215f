"""Fit what turns a forecast's misses into clues, and assemble a model for each fold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surprise_monitor.detector.blank import blank_condition
from surprise_monitor.detector.gauges import Gauge
from surprise_monitor.detector.methods.default import DefaultMethod
from surprise_monitor.detector.model import Model
from surprise_monitor.diagnosis.motors import NONE
from surprise_monitor.training.dataset import Fold
from surprise_monitor.training.evidence import readout, relations, steering, ways, weighting
from surprise_monitor.training.evidence.changes import fit_changes
from surprise_monitor.training.evidence.joints import find_joints
from surprise_monitor.training.layout import Layout, for_fitting
from surprise_monitor.training.replay import UNSET
from surprise_monitor.training.side_by_side import side_by_side
from surprise_monitor.training.steps import Steps, sample_spells, sample_steps

MOST_SPREAD = 4.0  # a miss of 18 scales, so that one wild sample does not fill a sum
USUAL_PRECISION = 0.75  # a robot at rest is forecast far more sharply, and would outweigh the rest
# A position's miss against the other channels counts in full up to these spreads, or rad.
LEVEL_REACH, LEVEL_REACH_RAD = 8.0, 0.2
BROAD_LEAD = 0.8  # all channels must tell a position this much better than its own joint's do
DRIFT_STEPS, MOST_DRIFTS = 25, 60  # that is judged by the means of parts, in which noise cancels
# Samples that tell each fit well enough. Those of the forecast's slopes cost far more a step.
_FIT_STEPS, _SLOPE_STEPS, _SPELLS = 12_000, 1500, 48
_NO_GAUGES = (Gauge("all_misfit", NONE),)


class Assembly:
    """`model` holds the channels, and a forecast that was fitted to all the data.

    The clues are a pull for each way, a spread for each channel, and the miss of each channel
    that others check.

    Attributes:
        arrays: Those that all folds share. At first the step runs with them, but never rings.
        moves: How a unit of each way moves each pull.
        checked: The levelled positions, and then the `gyros` that gravity checks.
        reach: What each of their clues is 1 at, in its normalised units.
        relations: Each fold's own arrays for the same step, and last those of all the data.
    """

    def __init__(self, model: Model, layout: Layout, folds: Sequence[Fold]) -> None:
        self.model, self.layout, self.folds = model, layout, folds
        arrays, decay = dict(model.arrays), DefaultMethod.memory_decay
        runs = [for_fitting(fold.runs) for fold in folds]
        self._samples = [sample_steps(run, arrays, decay, _FIT_STEPS // len(runs)) for run in runs]
        steps = self._steps_without(None)
        if steering.KEY not in arrays:
            few = Steps(*(array[:: max(len(array) // _SLOPE_STEPS, 1)] for array in steps))
            names = model.obs.labels, model.action.labels
            arrays |= steering.find_steering(few, arrays, model.scored, names).arrays()
        precision = DefaultMethod(arrays).forecast(steps.memory).log_precision
        usual = np.exp(np.quantile(precision, USUAL_PRECISION, axis=0))
        arrays["clue_caps"] = np.array(np.broadcast_arrays(usual, MOST_SPREAD), np.float32)

        self.joints = find_joints(steps, layout, steering.Steering.of(arrays))
        each = _SPELLS // len(runs)
        spells = [spell for run in runs for spell in sample_spells(run, arrays, decay, each)]
        self.ways = ways.find_ways(steps, spells, arrays, layout, self.joints)
        self.moves = readout.sensitivity(steps, arrays, layout, self.ways)
        self.channels, self.pulls = len(model.scored), len(self.ways.response)
        self._broad, reach = self._choose_levels()
        self.gyros, self._turning = relations.fit_turning(steps, layout)
        self.checked = [*self.joints.levelled, *self.gyros]
        self.reach = np.append(reach, LEVEL_REACH * (np.hstack(steps) @ self._turning).std(axis=0))
        self.clues = self.pulls + self.channels + len(self.checked)
        self.relations = side_by_side(self._fit_relations, [*range(len(folds)), None])
        self.arrays = arrays | self._unweighted()

    def assembled(self, fold: int | None, gauges: Sequence[Gauge] = _NO_GAUGES) -> Model:
        forecast = {} if fold is None else self.folds[fold].forecast
        arrays = self.arrays | dict(forecast) | self.relations[-1 if fold is None else fold]
        singles = {name: np.array(array, np.float32, order="C") for name, array in arrays.items()}
        return replace(self.model, arrays=singles, threshold=UNSET, gauges=list(gauges))

    def units_per_rad(self, channels: Sequence[int]) -> np.ndarray:
        """Return each channel's gain, or 0 if it is not known to be in rad."""
        gains = self.layout.arrays["obs_gain"]
        in_rad = [ways.offset_gauge(self.layout, channel).unit != "" for channel in channels]
        return np.where(in_rad, gains[list(channels)], 0)

    def _steps_without(self, fold: int | None) -> Steps:
        kept = [steps for number, steps in enumerate(self._samples) if number != fold]
        return Steps(*map(np.concatenate, zip(*kept, strict=True)))

    def _choose_levels(self) -> tuple[list[bool], np.ndarray]:
        """Say for each position whether all channels tell it best, and return its reach."""
        count, sizes = len(self.joints.levelled), []
        for broad in (False, True):
            drifts, spreads = [], []
            for number, steps in enumerate(self._samples):
                others = self._steps_without(number)
                columns = relations.fit_levels(others, self.layout, self.joints, [broad] * count)
                misses = np.hstack(steps) @ columns
                parts = np.array_split(misses, min(max(len(misses) // DRIFT_STEPS, 1), MOST_DRIFTS))
                drifts.append(np.std([part.mean(axis=0) for part in parts], axis=0))
                spreads.append(misses.std(axis=0))
            sizes.append((np.mean(drifts, axis=0), np.median(spreads, axis=0)))
        better = sizes[1][0] < BROAD_LEAD * sizes[0][0]
        reach = LEVEL_REACH * np.where(better, sizes[1][1], sizes[0][1]) + 1e-6
        rad = self.units_per_rad(self.joints.levelled)
        return better.tolist(), np.maximum(reach, LEVEL_REACH_RAD * rad)

    def _fit_relations(self, fold: int | None) -> dict[str, np.ndarray]:
        steps = self._steps_without(fold)
        levels = relations.fit_levels(steps, self.layout, self.joints, self._broad)
        bounded = np.hstack([self.ways.features, np.hstack([levels, self._turning]) / self.reach])
        if not self.joints.positions:
            empty = {"jump_scales": np.zeros((3, 0)), "jump_widening": np.zeros((0, 0))}
            return {"relations": bounded} | empty
        changes = fit_changes(steps, self.layout, self.joints)
        return {
            "relations": np.hstack([bounded, changes.columns]),
            "jump_scales": np.array([changes.floor, changes.lasting, np.ones(len(changes.floor))]),
            "jump_widening": changes.widening,
            "least_widening": changes.least_widening,
        }

    def _unweighted(self) -> dict[str, np.ndarray]:
        count, clues, levels = self.channels, self.clues, len(self.checked)
        owners = np.concatenate([self.ways.owners, range(count), np.full(levels, NONE)])
        nothing = weighting.SumGroup(weighting.SHORT, slice(1), np.array([NONE]))
        return {
            **weighting.evidence_arrays([nothing], [np.zeros((1, 1))], clues, count, self.model.dt),
            "response": self.ways.response,
            "positions": np.array(self.joints.positions),
            "repeat_habits": (np.arange(count)[:, None] == owners) & self.layout.repeaters[:, None],
            "clue_mean": np.zeros(clues),
            "least_jump": np.array(0.0),
            **blank_condition(count, self.pulls, clues, entries=1 + count),
        }
