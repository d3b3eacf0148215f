"""The ways in which a robot can differ from its forecast, and the faults that they add up to.

A *way* is a feature of the step times a fixed response of the next observation. There is a constant
for each channel. For each motor, four features act as a change in its action: its effort,
its speed, the sign of that speed, and its action's last change. Physical faults are sums of these.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surprise_monitor.detector import kinds
from surprise_monitor.detector.gauges import Gauge
from surprise_monitor.detector.intake import Arrays
from surprise_monitor.detector.memory import MARKERS
from surprise_monitor.detector.methods.default import DefaultMethod
from surprise_monitor.diagnosis.motors import NONE
from surprise_monitor.training import roles
from surprise_monitor.training.evidence.basis import Basis
from surprise_monitor.training.evidence.joints import Joints
from surprise_monitor.training.evidence.signatures import LONG_AGO, Signatures
from surprise_monitor.training.evidence.steering import Steering
from surprise_monitor.training.layout import Layout
from surprise_monitor.training.mechanics.laws import STICKING
from surprise_monitor.training.steps import Steps

EFFORT, SPEED, DIRECTION, LATENESS = FEATURES = range(4)
FEATURE_SIZE = 0.12  # features pass through tanh, which leaves this root mean square nearly linear
SATURATED = 20.0  # and makes exactly 1 of this
MOST_RAD_SPREAD = 3.0  # angles that spread further are in degrees or in counts
HIDDEN_POSE = 4.0  # a mean error of this many spreads is a pose that the targets are relative to
EFFORT_RIDGE = 1e-5  # only keeps the fit defined, since the memory's entries repeat each other


class Ways(NamedTuple):
    """`features` has a column for each way, and `response` a row, in the scored channels.

    Attributes:
        owners: The scored channel that each way belongs to, by its place among them.
        causes: For each gauge, the sizes of the ways that one unit of its quantity makes.
    """

    features: np.ndarray
    response: np.ndarray
    owners: np.ndarray
    gauges: list[Gauge]
    causes: np.ndarray


def _responses(
    spells: Sequence[Steps], arrays: Arrays, scored: list[int], lateness: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the usual miss that a unit makes: of each action, its `lateness`, and each offset.

    The forecast's own slopes say what such an edit of the log would do at each step, and a fixed
    response is fitted to that by least squares.
    """
    method, echoes = DefaultMethod(arrays), Steering.of(arrays).echo
    sums: list[list[np.ndarray]] = []
    for spell in spells:
        signatures = Signatures(method, spell.memory, spell.obs)
        precision = np.exp(method.forecast(spell.memory).log_precision)
        trust = np.minimum(precision, arrays["clue_caps"][0])
        changes = (np.hstack(spell) @ lateness).astype(np.float32)
        late = signatures.action(changes, echoes, len(changes))
        now = signatures.of_memory[:, :, spell.obs.shape[1] : -MARKERS]
        sums.append(
            [
                -np.einsum("ts,tras->as", trust, now),
                -np.einsum("ta,ts,tas->as", changes, trust, late),
                np.einsum("ts,tcs->cs", trust, signatures.offset(scored, LONG_AGO)),
                (trust * precision).sum(axis=0),
                np.square(changes).T @ (trust * precision) + 1e-12,
            ]
        )
    action, late, offset, weight, late_weight = (
        np.sum(parts, axis=0) for parts in zip(*sums, strict=True)
    )
    unmix = np.linalg.inv(method.mix[scored])
    return action / weight @ unmix, late / late_weight @ unmix, offset / weight @ unmix


def find_ways(
    steps: Steps, spells: Sequence[Steps], arrays: Arrays, layout: Layout, joints: Joints
) -> Ways:
    """`steps` are spread over the data, and each of the `spells` holds steps in a row."""
    scored, inputs = layout.scored, np.hstack(steps)
    basis = Basis(steps.obs.shape[1], len(layout.labels))
    steering = Steering.of(arrays)
    motors, positions = steering.actions, steering.position[steering.actions]
    raw = np.zeros((len(basis.one), len(FEATURES), len(motors)))
    for column, motor in enumerate(motors.tolist()):
        raw[..., column] = _motor_features(basis, inputs, arrays, layout, joints, motor)
    values = np.einsum("ti,ifm->tfm", inputs, raw)
    scales = FEATURE_SIZE / (np.sqrt(np.square(values).mean(axis=0)) + 1e-9)
    scales[DIRECTION] *= 1 / STICKING / FEATURE_SIZE
    constants = np.repeat(SATURATED * basis.one[:, None], len(scored), axis=1)
    features = np.hstack([constants, (raw * scales).reshape(len(raw), -1)])
    lateness = np.zeros((len(raw), len(steering.position)))
    lateness[:, motors] = raw[:, LATENESS]
    of_action, of_lateness, of_offsets = _responses(spells, arrays, scored, lateness)
    of_action = of_action[motors]
    response = np.vstack([np.eye(len(scored)), *[of_action] * LATENESS, of_lateness[motors]])
    owners = np.concatenate(
        [range(len(scored)), *[np.searchsorted(scored, positions)] * len(FEATURES)]
    )

    def cause(constant: np.ndarray | float = 0.0, feature: int = 0, by: object = 0.0) -> np.ndarray:
        sizes = np.zeros(scales.shape)
        sizes[feature] = by / scales[feature]
        return np.concatenate([np.broadcast_to(constant, len(scored)), sizes.ravel()])

    causes = {}
    for channel, alone in zip(positions.tolist(), np.eye(len(motors)), strict=True):
        causes[Gauge("strength", channel, "%")] = cause(feature=EFFORT, by=alone / 100)
    if len(motors):
        causes[Gauge("all_strength", NONE, "%")] = cause(feature=EFFORT, by=1 / 100)
        causes[Gauge("delay", NONE, "ms")] = cause(feature=LATENESS, by=-1e-3 / layout.dt)
        # More weight asks more of each motor, by the share of what it holds up on average.
        holding = values[:, EFFORT].mean(axis=0)
        causes[Gauge("load", NONE, "%")] = cause(-holding @ of_action / 100)
    for channel, miss in zip(scored, of_offsets, strict=True):
        gauge = offset_gauge(layout, channel)
        causes[gauge] = cause(miss * (arrays["obs_gain"][channel] if gauge.unit else 1))
    return Ways(features, response, owners.astype(int), list(causes), np.array([*causes.values()]))


def offset_gauge(layout: Layout, channel: int) -> Gauge:
    """Its reading is in the channel's own unit if that is known, or else in its spread."""
    kind = kinds.kind_of(layout.labels[channel])
    in_its_unit = kind.unit and not layout.arrays["periods"][channel]
    if not in_its_unit or layout.arrays["obs_gain"][channel] < 1 / MOST_RAD_SPREAD:
        return Gauge("sensor_offset", channel)
    return Gauge("gyro_bias" if kind is kinds.GYRO else "offset", channel, kind.unit)


def _motor_features(
    basis: Basis, inputs: np.ndarray, arrays: Arrays, layout: Layout, joints: Joints, motor: int
) -> np.ndarray:
    width = len(arrays["obs_mean"])
    position, slope, echo = (row.item(motor) for row in Steering.of(arrays))
    action = width + motor
    centres = np.concatenate([arrays[f"{r}_mean"] * arrays[f"{r}_gain"] for r in ("obs", "action")])

    def whole(channel: int) -> np.ndarray:
        return np.asarray(basis.last[:, channel] + centres[channel] * basis.one)

    effort = whole(action)
    if kinds.kind_of(layout.labels[action]) is not kinds.TORQUE:
        commands = roles.having(roles.COMMAND, layout.roles)
        effort = _effort(basis, inputs, commands, effort - slope * whole(position), position, slope)
    speeds = dict(zip(joints.positions, joints.speeds, strict=True))
    channel = speeds.get(position, NONE)
    speed = basis.recent[:, position] if channel == NONE else whole(channel)
    lateness = basis.recent[:, action]
    if echo != NONE:
        lateness = basis.last[:, action] - basis.last[:, echo]
    return np.stack([effort, speed, speed, lateness], axis=1)


def _effort(
    basis: Basis,
    inputs: np.ndarray,
    commands: list[int],
    error: np.ndarray,
    position: int,
    slope: float,
) -> np.ndarray:
    """Return a motor's mean torque over the step, in the action's units, as the memory tells it.

    That is its tracking error less its damping. A joint does little net work, so its torque hardly
    follows its speed, and whatever part of the error does is the damping.
    """
    moved, memory = basis.change[:, position], inputs[:, basis.now.shape[1] :].astype(float)
    memory.reshape(len(memory), len(DefaultMethod.memory_decay), -1)[..., commands] = 0
    error = error - slope * moved / 2
    errors, moves = inputs @ error, inputs @ moved
    damping = max(np.cov(errors, moves)[0, 1] / (moves.var() + 1e-12), 0)
    # Targets that are relative to a pose which the readings include leave the true zero unknown.
    zero = errors.mean() if abs(errors.mean()) > HIDDEN_POSE * errors.std() else 0.0
    gram = memory.T @ memory + EFFORT_RIDGE * len(memory) * np.eye(memory.shape[1])
    weights = np.linalg.solve(gram, memory.T @ (errors - zero - damping * moves))
    return np.pad(weights, (basis.now.shape[1], 0))
