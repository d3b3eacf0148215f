"""Keep the numerical libraries' threads from spinning."""

from __future__ import annotations

import os


def calm_threads() -> None:
    """Call it before NumPy or torch is imported.

    Our products are small, and threads that spin for a busy core made `report` nine times slower.
    Work is spread over processes instead.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
