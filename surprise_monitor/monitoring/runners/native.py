"""The runner that compiles the step for this processor. It needs llvmlite."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from surprise_monitor.detector.condition import period_steps
from surprise_monitor.detector.engine import State
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.step import Detector, Outputs
from surprise_monitor.graph.native.kernel import BLOCK, Kernel, aligned
from surprise_monitor.monitoring.runners.recorded import RecordedStep
from surprise_monitor.monitoring.runners.runner import MOST_ROWS, Results, Runner, Wishes


@lru_cache(8)
def _compiled(detector: Detector, dt: float, wishes: Wishes) -> tuple[RecordedStep, Kernel]:
    step = RecordedStep(detector, wishes)
    return step, Kernel(step.program, period_steps(dt))


class NativeRunner(Runner):
    """It goes on from any runner's `state`. The kernel sees only arrays that are made here."""

    def __init__(self, model: Model, robots: int, wishes: Wishes, state: State) -> None:
        self._step, kernel = _compiled(model.detector, model.dt, wishes)
        self._kernel, self._robots = kernel, robots
        self.most_steps = max(MOST_ROWS // robots, 1)
        self._states = aligned(robots, kernel.plan.first_state.size)
        self._states[:] = kernel.plan.first_state
        self.state = {name: self._states[:, part] for name, part in kernel.plan.parts.items()}
        for name in self.state.keys() & state.keys():
            self.state[name][:] = state[name]
        rows = self.most_steps * robots
        self._arrays = {name: aligned(rows, width) for name, width in kernel.widths.items()}
        self._frames = kernel.frames()
        self._addresses = [array.ctypes.data for array in self._arrays.values()]
        self._places = [one.ctypes.data for one in (kernel.constants, self._frames, self._states)]
        self._steps = 0

    def run(self, obs: np.ndarray, action: np.ndarray, links: np.ndarray) -> Results:
        steps, robots = len(links), self._robots
        if steps != self._steps:
            self._cut_to(steps)
        self._obs[:], self._links[:] = obs, links
        if self._action is not None:
            self._action[:] = action
        run, addresses, size = self._kernel.run, self._addresses, self._states.shape[1]
        if robots >= min(steps, BLOCK // 2):
            for first in range(0, steps * robots, robots):
                run(*self._places, size, first, 1, robots, *addresses)
        else:
            *shared, states = self._places
            for robot in range(robots):
                state = states + robot * self._states.strides[0]
                run(*shared, state, 0, robot, robots, steps, *addresses)
        return Results(self._verdicts.copy(), self._history, self._blame, self._detail)

    def unlatch(self, robots: np.ndarray) -> None:
        if "latched" in self.state:
            self.state["latched"][robots] = False

    def rows_of(self, robots: list[int]) -> State:
        starts, state = self._step.program.starts, super().rows_of(robots)
        state = {name: rows.astype(starts[name].dtype) for name, rows in state.items()}
        return state | {name: int(state[name].item(0)) for name in self._step.program.phases}

    def _cut_to(self, steps: int) -> None:
        rows = {name: array[: steps * self._robots] for name, array in self._arrays.items()}
        timed = {name: array.reshape(steps, self._robots, -1) for name, array in rows.items()}
        self._obs, self._action = timed["observation"], timed.get("action")
        self._steps, self._links, self._verdicts = steps, timed["link"][..., 0], rows["verdicts"]
        self._history, self._blame = rows.get("history"), rows.get("blame")

    def _detail(self, row: int) -> Outputs:
        return self._step.detail(self._arrays["details"][row])
