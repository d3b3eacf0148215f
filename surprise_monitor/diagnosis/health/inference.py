"""From a check's sums to each quantity's size and doubt, for all motors together."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surprise_monitor.diagnosis.tiny import TINY_DOUBLE, TINY_SUM

FREEDOM = 2.0  # of the Student-t on each motor's own sizes: most are ordinary, and a few are not
ROUNDS = 12  # of reweighting, each of which moves the variances less
RIDGE = 1e-4  # of each column's own size, so that two that are alike still give an answer
VAGUE = 100.0  # times the usual variance: a belief that leaves the data to speak
COMMON_ERROR, BETTER = 1.2, 0.1  # the error that all checks share is this many times that quantile


class Belief(NamedTuple):
    """Each motor's sizes as [motors, quantities], what all of them share, and their variances.

    `plain` are the sizes by each motor's own data, with little assumed, and `noises` their
    covariances.
    """

    sizes: np.ndarray
    covariances: np.ndarray
    shared: np.ndarray
    shared_variance: np.ndarray
    plain: np.ndarray
    noises: np.ndarray


def least_squares(sums: np.ndarray, ridge: float = RIDGE) -> np.ndarray:
    gram, pull = sums[:, :-1, :-1], sums[:, :-1, -1:]
    diagonal = gram * np.eye(gram.shape[1]) * ridge + TINY_DOUBLE * np.eye(gram.shape[1])
    return np.asarray(np.linalg.solve(gram + diagonal, pull)[..., 0])


def less(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the sums as they would be with these sizes taken off each miss."""
    change = np.tile(np.eye(sums.shape[1]), (len(sums), 1, 1))
    change[:, :-1, -1] = -sizes
    return np.asarray(change.transpose(0, 2, 1) @ sums @ change)


def infer(
    sums: np.ndarray, samples: float, error: np.ndarray, own: np.ndarray, shared: np.ndarray
) -> Belief:
    """The steps count as this many independent `samples`.

    The rest are standard deviations: of the check's own `error`, which no more data removes; of
    each motor's `own` sizes; and of those that all motors share.
    """
    left = less(sums, least_squares(sums))[:, -1, -1].clip(TINY_DOUBLE)
    weighted = sums * (samples / left)[:, None, None]
    information, pull, eye = weighted[:, :-1, :-1], weighted[:, :-1, -1:], np.eye(len(shared))
    spread = np.broadcast_to(np.square(own), error.shape)
    # The first round trusts the data, or a large fault would be taken for noise and stay so.
    variances = VAGUE * spread
    for _ in range(ROUNDS):
        loosened = np.linalg.inv(eye + information * (variances + np.square(error))[:, None])
        weight, vote = loosened @ information, loosened @ pull
        doubt = np.linalg.inv(weight.sum(axis=0) + np.diag(1 / (np.square(shared) + TINY_SUM)))
        common = doubt @ vote.sum(axis=0)
        alone = variances * (vote - weight @ common)[..., 0]
        taken = variances[..., None] * weight
        of_own = variances[..., None] * eye - taken * variances[:, None]
        unsure = np.diagonal(of_own + taken @ doubt @ taken.transpose(0, 2, 1), axis1=1, axis2=2)
        variances = (FREEDOM * spread + np.square(alone) + unsure) / (FREEDOM + 1)
    total = of_own + (eye - taken) @ doubt @ (eye - taken).transpose(0, 2, 1)
    alone_doubt = np.linalg.inv(information + eye / (VAGUE * spread)[:, None])
    plain, noises = (alone_doubt @ pull)[..., 0], alone_doubt + eye * np.square(error)[:, None]
    # The checks' errors are partly one error, which more motors do not average away.
    common_error = np.square(COMMON_ERROR * np.quantile(error, BETTER, axis=0))
    return Belief(
        alone + common[:, 0], total, common[:, 0], np.diag(doubt) + common_error, plain, noises
    )
