"""Fit what the other channels of the same step say of a position's level, and of a gyro's.

Each result is a column of weights on [observation, memory].
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from surprise_monitor.detector import kinds
from surprise_monitor.training import roles
from surprise_monitor.training.evidence.basis import Basis
from surprise_monitor.training.evidence.joints import Joints
from surprise_monitor.training.evidence.regression import robust_fit
from surprise_monitor.training.layout import Layout
from surprise_monitor.training.steps import Steps

LEVEL_RIDGE = 3e-3  # so that a level does not rest on fine differences that hold only for a day
LEAST_TURNING = 0.1  # of the changes in a part of gravity, that a gyro must explain


def fit_levels(steps: Steps, layout: Layout, joints: Joints, broad: Sequence[bool]) -> np.ndarray:
    """Return each position less what others say that it is: its own joint's, or if `broad` all.

    Other joints' actions are left out. They tell only what the controller makes of a reading.
    """
    inputs = np.hstack(steps).astype(float)
    basis, mean = Basis(steps.obs.shape[1], len(layout.labels)), inputs.mean(axis=0)
    moments = np.cov(inputs.T)
    measured = np.isin(range(len(layout.labels)), roles.having(roles.SCORED, layout.roles))
    columns = np.zeros((len(mean), len(joints.levelled)))
    for column, channel in enumerate(joints.levelled):
        others = joints.kin[:, joints.positions.index(channel)].copy()
        if broad[column]:
            others |= measured
        others[channel] = False
        terms = basis.terms(np.flatnonzero(others), basis.now)
        own = (basis.now[:, channel] + basis.last[:, channel]) / 2
        gram = terms.T @ moments @ terms + LEVEL_RIDGE * np.eye(terms.shape[1])
        miss = own - terms @ np.linalg.solve(gram, terms.T @ moments @ own)
        columns[:, column] = miss - (mean @ miss) * basis.one
    return columns


def fit_turning(steps: Steps, layout: Layout) -> tuple[list[int], np.ndarray]:
    """Return the gyro channels that gravity checks, and each one less what gravity says of it."""
    scored, inputs = np.array(layout.scored), np.hstack(steps).astype(float)
    gravity, gyros = (
        scored[kinds.having(layout.labels, kind)[scored]] for kind in (kinds.GRAVITY, kinds.GYRO)
    )
    basis, found = Basis(steps.obs.shape[1], len(layout.labels)), {}
    if len(gyros) != 3:
        return [], np.zeros((len(basis.one), 0))
    rates = np.column_stack([basis.now[:, gyros], basis.last[:, gyros], basis.one])
    for channel in gravity.tolist():
        turned = inputs @ basis.change[:, channel]
        weights = robust_fit(inputs @ rates, turned)
        effects = weights[:3] + weights[3:6]
        # In a sum, gravity's own noise cancels and the gyro's part does not, so little is enough.
        if (inputs @ rates @ weights).var() > LEAST_TURNING * turned.var():
            axis = np.abs(effects).argmax()
            found[int(gyros[axis])] = (rates @ weights - basis.change[:, channel]) / effects[axis]
    return list(found), np.reshape([*found.values()], (-1, len(basis.one))).T
