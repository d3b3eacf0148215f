"""A condition that follows nothing, as in a version 1 model or an unfinished one."""

from __future__ import annotations

import numpy as np


def blank_condition(channels: int, ways: int, clues: int, entries: int) -> dict[str, np.ndarray]:
    """`channels` are the scored ones, and `entries` those of the evidence."""
    return {
        "follows": np.array(False),
        "unrest": np.zeros((channels + 1, entries)),
        "usual_unrest": np.zeros(channels + 1),
        "fit": np.zeros((clues, ways)),
        "sensitivity": np.zeros((ways, clues)),
        "gauges": np.zeros((clues, 1)),
        "setups": np.zeros((1, 1)),
        "doubt": np.ones((3, 1)),
    }
