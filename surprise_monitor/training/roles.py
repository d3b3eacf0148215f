"""Decide from the data which channels are measurements, and which are only inputs."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

import numpy as np

from surprise_monitor.detector import kinds
from surprise_monitor.detector.roles import (
    COMMAND,
    CONSTANT,
    ECHO,
    GRIPPER,
    GUARDED,
    IGNORED,
    SCORED,
)
from surprise_monitor.errors import InputError, listing
from surprise_monitor.training.frozen import usual_hold
from surprise_monitor.training.runs import PowerUp

# Their level says nothing of the next step, and drifts through values that training never saw.
_ONLY_GUARDED = (*kinds.SLOW, kinds.COUNTER, kinds.QUATERNION)
# In spreads of the channel: float32's rounding leaves this much of an echo, or of a copy.
ECHO_MISS, WORST_ECHO_MISS, COPY_MISS = 1e-4, 1e-3, 1e-5
ECHO_SHARE = 0.75  # of the steps, on which an echo must be exact
# An echo that is clipped now and then is missed by little in the median, and by far more at worst.
CLIPPED_MISS, CLIPPED_RATIO, UNCLIPPED_SHARE = 0.1, 30, 0.8
# A channel moves in rare jumps if its calm steps hold little of its motion, or if it mostly rests.
CALM_STEPS, CALM_MOTION, RESTING = 0.98, 0.1, 0.9
SLOWEST_SENSOR = 0.5  # seconds between samples; what is held for longer is a setting
_MEASURED_ANGLE = re.compile(r"joint_?(pos|positions?|angles?)\.", re.IGNORECASE)
_PLANNED = re.compile(r"target_acc(?:_\d+)?\.(.+)")  # only a trajectory controller gives one
_GRIPPER = re.compile("grip|finger|knuckle|jaw", re.IGNORECASE)
RESOLUTION = 1e-6  # of float32; a fit ignores the directions that are smaller
_SAMPLE = 40_000  # steps that tell the roles well enough


def given_roles(
    patterns: Mapping[str, str], obs: Sequence[str], action: Sequence[str]
) -> dict[int, str]:
    """Return the role that a user gave to each channel, counted across observation and action."""
    labels, given = [*obs, *action], dict[int, str]()
    for pattern, role in patterns.items():
        found = [
            channel
            for channel, label in enumerate(labels if role == IGNORED else obs)
            if label.lower() == pattern.lower() or fnmatchcase(label.lower(), pattern.lower())
        ]
        if not found:
            raise InputError(
                f"no channel {pattern!r} to give a role to; there are {listing(obs, 60)}"
            )
        given |= dict.fromkeys(found, role)
    return given


def _planned_joints(action: Sequence[str], gain: np.ndarray) -> set[str]:
    matches = (
        _PLANNED.fullmatch(label) for label, moves in zip(action, gain, strict=True) if moves
    )
    return {match[1] for match in matches if match}


def planned(labels: Sequence[str], action_gain: np.ndarray) -> np.ndarray:
    """Mark the positions and torques of the joints that follow a planned trajectory.

    The plan alone tells what those should be. A forecast that also saw them would go along with a
    collision after its first step.
    """
    width = len(labels) - len(action_gain)
    joints = _planned_joints(labels[width:], action_gain)
    own = [n < width and label.partition(".")[2] in joints for n, label in enumerate(labels)]
    return np.asarray(kinds.having(labels, kinds.JOINT, kinds.TORQUE) & own)


def find_roles(
    run: PowerUp,
    arrays: dict[str, np.ndarray],
    labels: Sequence[str],
    given: Mapping[int, str],
    dt: float,
) -> list[str]:
    """Return each observation channel's role.

    A command is named as one, or has no telling name and moves in rare jumps. An echo, such as the
    last action or a gait clock, is an exact linear function of the step before, or of this step's
    other channels. `labels` are the observation's and then the action's.
    """
    width = run.obs.shape[1]
    joints = _planned_joints(labels[width:], arrays["action_gain"])
    steps = np.flatnonzero(run.transitions)
    steps = np.random.default_rng(0).permutation(steps)[:_SAMPLE]
    now, later = (
        (run.obs[s] - arrays["obs_mean"]) * arrays["obs_gain"] for s in (steps, steps + 1)
    )
    action = (run.action[steps] - arrays["action_mean"]) * arrays["action_gain"]
    inputs = np.hstack([now, action, np.ones((len(steps), 1))])
    misses = later - inputs @ np.linalg.lstsq(inputs, later, rcond=RESOLUTION)[0]

    roles = []
    for channel, kind in enumerate(map(kinds.kind_of, labels[:width])):
        part = labels[channel].partition(".")[2]
        jumpy = _is_jumpy(later[:, channel] - now[:, channel])
        if channel in given:
            roles.append(given[channel])
        elif kind in _ONLY_GUARDED:
            roles.append(GUARDED)
        elif not arrays["obs_gain"][channel]:
            roles.append(CONSTANT)
        elif joints and part not in joints and _GRIPPER.search(part):
            roles.append(GRIPPER)  # nothing foretells its moves, and they would raise the level
        elif _MEASURED_ANGLE.match(labels[channel]):  # however smooth a good encoder makes it
            roles.append(SCORED)
        elif kind is kinds.COMMAND or (
            jumpy and kind is kinds.UNKNOWN and not _is_slow_sensor(run, channel, dt)
        ):
            roles.append(COMMAND)
        elif jumpy:  # at rest it follows from the step before too, so only an exact echo counts
            roles.append(ECHO if np.abs(misses[:, channel]).max() < WORST_ECHO_MISS else SCORED)
        else:
            roles.append(
                ECHO if _is_echo(inputs, later[:, channel], misses[:, channel]) else SCORED
            )
    for channel in _copies(later, having(SCORED, roles)):
        roles[channel] = given.get(channel, ECHO)
    # In a linear system with no noise, every measurement looks like an echo.
    return roles if SCORED in roles else [SCORED if role == ECHO else role for role in roles]


def having(role: str, roles: Sequence[str]) -> list[int]:
    return [channel for channel, found in enumerate(roles) if found == role]


def _is_jumpy(changes: np.ndarray) -> bool:
    squares = np.sort(np.square(changes, dtype=float))
    calm = squares[: int(CALM_STEPS * len(squares))].sum()
    return bool(calm <= CALM_MOTION * squares.sum() or np.mean(squares == 0) > RESTING)


def _is_slow_sensor(run: PowerUp, channel: int, dt: float) -> bool:
    """Say whether a channel jumps only because each sample is held until the next one comes.

    Such a sensor has a beat of its own. Read at that beat, it moves as any other does.
    """
    changes = np.diff(run.obs[:, channel])[run.transitions]
    hold = round(usual_hold(changes))
    if not 1 < hold <= SLOWEST_SENSOR / dt:
        return False
    return not _is_jumpy(np.add.reduceat(changes, np.arange(0, len(changes), hold)))


def _copies(values: np.ndarray, scored: list[int]) -> list[int]:
    """Return the channels that earlier ones of the same step give exactly, as wheels give odometry.

    Such a channel has no noise of its own, so the least error in its forecast would set the level.
    """
    if len(values) < 2 * len(scored):
        return []
    centred = values[:, scored] - values[:, scored].mean(axis=0, dtype=float)
    unexplained = np.abs(np.diag(np.linalg.qr(centred, mode="r"))) / len(values) ** 0.5
    moving = centred.std(axis=0) > ECHO_MISS
    return [scored[n] for n in np.flatnonzero(moving & (unexplained < COPY_MISS))]


def _is_echo(inputs: np.ndarray, later: np.ndarray, miss: np.ndarray) -> bool:
    """Fit again without the worst misses, because an echo may be clipped now and then."""
    size = np.abs(miss)
    if ECHO_MISS < np.median(size) < CLIPPED_MISS and size.max() > CLIPPED_RATIO * np.median(size):
        kept = size <= np.quantile(size, UNCLIPPED_SHARE)
        rows = inputs[kept]
        weights = np.linalg.lstsq(rows.T @ rows, rows.T @ later[kept], rcond=RESOLUTION**2)[0]
        size = np.abs(later - inputs @ weights)
    return bool(np.quantile(size, ECHO_SHARE) < ECHO_MISS)
