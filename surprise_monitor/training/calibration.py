"""Turn held-out misfits into evidence weights and a threshold. It needs no torch."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from surprise_monitor.detector.threshold import Threshold
from surprise_monitor.training.evidence import Misfit, Weighting, unweighted
from surprise_monitor.training.tail import calibrated

FOLDS = 4
TAIL_SHARE, TAIL_STEPS = 0.001, 100
# With little data the level lies far above any score seen, to allow for the other rows' heavy
# tails. The long sum of the bias is nearly Gaussian, so it gets part of that margin back.
LONG_BIAS_ROW, LONG_BIAS_BOOST, BOOSTED_HOURS = 1, (1.45, 1.0), (3 / 60, 20 / 60)


def calibrate_evidence(
    misfits: Sequence[Misfit], arrays: dict[str, np.ndarray], scored: list[int], dt: float
) -> tuple[dict[str, np.ndarray], Threshold]:
    """Return `arrays` with the evidence weights, and a threshold.

    Each fold is scored with weights fitted on the others. Weights flatter the data that they were
    fitted on, which would give several times the false alarms asked for.
    """
    kernel, folds = unweighted(arrays), []
    for misfit in misfits:
        evidence = Weighting([other for other in misfits if other is not misfit]).evidence(misfit)
        folds.append(np.where(misfit.scored[:, None], kernel.row_powers(evidence) ** 0.25, np.nan))
    norms = np.concatenate(folds)
    # Rows share the alarm level, so each is scaled by where its own tail is heading.
    usual, high = np.nanquantile(norms, [0.5, 1 - max(TAIL_SHARE, TAIL_STEPS / len(norms))], axis=0)
    scales = high + 0.6 * (high - usual) + 1e-6
    scales[-1] = 1  # jolts have a scale of their own
    surprise = np.concatenate([misfit.surprise for misfit in misfits])
    links = np.concatenate([misfit.link for misfit in misfits])
    threshold = calibrated("evidence", (norms / scales).max(axis=1), surprise, links, dt)
    scales[LONG_BIAS_ROW] /= np.interp(
        np.log(threshold.hours), np.log(BOOSTED_HOURS), LONG_BIAS_BOOST
    )
    return arrays | Weighting(misfits).arrays(arrays["mix"][scored], scales), threshold
