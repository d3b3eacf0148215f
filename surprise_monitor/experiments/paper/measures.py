"""The surprise paper's measures of the answer to a push."""

from __future__ import annotations

from typing import Any

import numpy as np

RECOVERED_WITHIN = 2.0  # standard deviations of the baseline
SETTLED_SECONDS = 1.0  # longer than a stride, over which the surprise swings


def phases(values: np.ndarray, dt: float, window: tuple[float, float]) -> dict[str, np.ndarray]:
    """A kick at one step first shows in the next one's observation."""
    parts = np.split(values, [round(edge / dt) + 1 for edge in window])
    return dict(zip(("before", "during", "after"), parts, strict=True))


def push_response(
    surprise: np.ndarray, echoed: np.ndarray, dt: float, window: tuple[float, float]
) -> dict[str, Any]:
    """`echoed` is the part of the surprise that comes from the last action's channels.

    An environment has recovered once a whole second's mean is back at the baseline.
    """
    parts = phases(surprise, dt, window)
    moments = {
        name: [float(f(part)) for f in (np.nanmean, np.nanstd)] for name, part in parts.items()
    }
    (usual, spread), second = moments["before"], round(SETTLED_SECONDS / dt)
    means = np.lib.stride_tricks.sliding_window_view(parts["after"], second, axis=0).mean(axis=-1)
    fell = np.isnan(surprise[-1])
    calm = (means <= usual + RECOVERED_WITHIN * spread) & ~fell
    recovered = calm.any(axis=0)
    waits = calm.argmax(axis=0)[recovered] * dt
    return moments | {
        "peak": float(np.nanmax(np.vstack([parts["during"], parts["after"]]))),
        "shift": (moments["during"][0] - usual) / spread,
        "recovered": float(recovered.mean()),
        "recovery_seconds": float(np.median(waits)) if len(waits) else None,
        "fell": float(fell.mean()),
        "echoed": float(phases(echoed, dt, window)["before"][np.isfinite(parts["before"])].mean()),
    }
