"""Arrays as short text, which steps.js unpacks."""

from __future__ import annotations

import base64
import zlib

import numpy as np

from surprise_monitor.detector.timing import NEXT

TICKS_PER_SECOND = 10_000  # a tenth of a step at 1 kHz
AFTER_A_GAP = 128  # added to a step's status
_EFFORT = 4  # more takes several times as long, to save little
_ROUGH_BITS = np.uint32(0xFFFF_F000)  # of a float32; rounding down keeps a score's side of 1


def packed(array: np.ndarray, dtype: str) -> str:
    """Every value's first byte comes first, and so on, since like bytes compress better."""
    values = np.ascontiguousarray(array, dtype).reshape(-1, 1)
    return base64.b64encode(zlib.compress(values.view(np.uint8).T.tobytes(), _EFFORT)).decode()


def packed_roughly(values: np.ndarray) -> str:
    """Keep each value to 1 part in 2,000."""
    return packed(np.ascontiguousarray(values, np.float32).view(np.uint32) & _ROUGH_BITS, "<u4")


def packed_steps(
    elapsed: np.ndarray, link: np.ndarray, score: np.ndarray, status: np.ndarray
) -> dict[str, str | float]:
    """Take one robot's steps. Times go as their differences, which compress well."""
    ticks = np.round((elapsed - elapsed[0]) * TICKS_PER_SECOND)
    return {
        "first": elapsed.item(0),
        "ticks": packed(np.diff(ticks, prepend=0), "<u4"),
        "score": packed_roughly(score),
        "status": packed(status + np.where(link > NEXT, AFTER_A_GAP, 0), "u1"),
    }
