"""Choose the quickest runner for a job on the computer's own processor."""

from __future__ import annotations

from functools import cache

from surprise_monitor.detector.model import Model
from surprise_monitor.monitoring.runners.plain import PlainRunner
from surprise_monitor.monitoring.runners.runner import Runner, Wishes

LEAST_LLVMLITE = (0, 45)  # an older one may have come with another package
WORTH_COMPILING = 50_000  # rows, which take NumPy about as long as it takes to compile


@cache
def can_compile() -> bool:
    try:
        import llvmlite
    except ImportError:
        return False
    return tuple(map(int, llvmlite.__version__.split(".")[:2])) >= LEAST_LLVMLITE


def runner_for(
    model: Model, robots: int, wishes: Wishes, rows: float, so_far: Runner | None = None
) -> Runner:
    """`rows` counts the steps of all robots. The result goes on from the runner `so_far`."""
    runner = so_far or PlainRunner(model, robots, wishes)
    if rows >= WORTH_COMPILING and isinstance(runner, PlainRunner) and can_compile():
        from surprise_monitor.monitoring.runners.native import NativeRunner

        return NativeRunner(model, robots, wishes, runner.state)
    return runner
