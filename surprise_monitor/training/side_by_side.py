"""Fit several things at once, in threads, since NumPy's products leave the interpreter free."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Each item has one thread, so the results are the same on any number of cores."""
    with threadpool_limits(1):
        return list(Parallel(-1, require="sharedmem")(delayed(work)(item) for item in items))
