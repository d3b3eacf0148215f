"""Decide from the data which channels are measurements, and which are only inputs."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from surprise_monitor.training.dataset import Run

SCORED, CONSTANT, COMMAND, ECHO = "scored", "constant", "command", "echo"
_COMMAND_NAME = re.compile(r"(^|[._])(commands?|cmd|joy|joystick|sticks?)([._]|$)", re.IGNORECASE)
_ECHO_SPREAD = 1e-4
_SAMPLE = 40_000


def find_roles(run: Run, arrays: dict[str, np.ndarray], labels: Sequence[str]) -> list[str]:
    """Return each observation channel's role.

    A command moves in rare jumps that nothing predicts. An echo, such as the last action or a gait
    clock, is an exact linear function of the step before.
    """
    steps = np.flatnonzero(run.transitions)
    steps = np.random.default_rng(0).permutation(steps)[:_SAMPLE]
    now, later = (
        (run.obs[s] - arrays["obs_mean"]) * arrays["obs_gain"] for s in (steps, steps + 1)
    )
    action = (run.action[steps] - arrays["action_mean"]) * arrays["action_gain"]
    inputs = np.hstack([now, action, np.ones((len(steps), 1))])
    misses = later - inputs @ np.linalg.lstsq(inputs, later, rcond=1e-6)[0]

    roles = []
    for channel, label in enumerate(labels):
        change = np.sort(np.square(later[:, channel] - now[:, channel], dtype=float))
        jumpy = change[: int(0.98 * len(change))].sum() <= 0.1 * change.sum()
        if not arrays["obs_gain"][channel]:
            roles.append(CONSTANT)
        elif jumpy or np.mean(change == 0) > 0.9 or _COMMAND_NAME.search(label):
            roles.append(COMMAND)
        elif _is_echo(inputs, later[:, channel], misses[:, channel]):
            roles.append(ECHO)
        else:
            roles.append(SCORED)
    # In a linear system with no noise, every measurement looks like an echo.
    return roles if SCORED in roles else [SCORED if role == ECHO else role for role in roles]


def _is_echo(inputs: np.ndarray, later: np.ndarray, miss: np.ndarray) -> bool:
    """Fit again without the worst misses, because an echo may be clipped now and then."""
    size = np.abs(miss)
    if _ECHO_SPREAD < np.median(size) < 0.1 and size.max() > 30 * np.median(size):
        kept = size <= np.quantile(size, 0.8)
        rows = inputs[kept]
        weights = np.linalg.lstsq(rows.T @ rows, rows.T @ later[kept], rcond=1e-12)[0]
        size = np.abs(later - inputs @ weights)
    return bool(np.quantile(size, 0.75) < _ECHO_SPREAD)
