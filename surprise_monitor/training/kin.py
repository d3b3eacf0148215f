"""Which channels belong to one joint."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from surprise_monitor.detector import kinds


def kin_of(labels: Sequence[str]) -> np.ndarray:
    """Say for each pair of channels whether they are two of one joint."""
    parts = np.array([kinds.part_of(label) for label in labels])
    return np.asarray((parts[:, None] == parts) & ~np.eye(len(labels), dtype=bool))
