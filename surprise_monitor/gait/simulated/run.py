"""Run a learner on the test function or a simulated robot, with no ROS."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from surprise_monitor.detector.model import Model
from surprise_monitor.errors import InputError
from surprise_monitor.gait import gaussian_peak
from surprise_monitor.gait.protection import TrialResult
from surprise_monitor.gait.recovery.simulator import simulator_for
from surprise_monitor.gait.session import Order, Session
from surprise_monitor.gait.setup import TEST_FUNCTION, Setup
from surprise_monitor.gait.simulated.trials import SimulatedTrials
from surprise_monitor.gait.sine import parameters_at, point_of
from surprise_monitor.gait.trial import Gait
from surprise_monitor.gait.trial_log import DISTURBED, LEARNED, UNSAFE
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.sim.servo_robot import load_servo_robot

CHECKPOINTS = (0.125, 0.25, 0.5, 0.75, 1.0)  # shares of a run
TRUE_VALUE_TRIALS = 3  # simulated trials differ by only a few per cent


@dataclass(frozen=True)
class GaitRun:
    """One run of one learner.

    Attributes:
        faults: Each fault, with the trial that it begins in.
        simulator: What recovery may simulate: a description, "none", or by default the robot's.
    """

    setup: Setup
    folder: Path
    trials: int
    model: Path | None = None
    relearn: bool = False
    record: bool = False
    faults: tuple[tuple[int, Fault], ...] = ()
    simulator: str = ""

    @cached_property
    def simulation(self) -> SimulatedTrials:
        robot = load_servo_robot(self.setup.robot)
        return SimulatedTrials(replace(robot, speed=self.setup.speed or robot.speed))

    def session(self) -> Session:
        if self.setup.robot == TEST_FUNCTION and (self.model or self.record or self.faults):
            raise InputError("the test function has no motion to monitor, record or disturb")
        simulator = None
        if self.relearn:
            simulator = simulator_for(self.simulation.robot, self.simulator, tqdm.write)
        return Session(
            self.setup, self.folder, self.trials, self.model, self.relearn, self.record, simulator
        )

    def trials_of(self, session: Session, progress: bool = False) -> Iterator[TrialResult]:
        """Run and report each trial that the session orders."""
        load = cache(Model.load)
        while True:
            search = "searching the simulator"
            for _ in tqdm(session.prepare(), search, delay=1, disable=None if progress else True):
                pass
            if not (order := session.order()):
                return
            path = session.model_path() if order.watched else None
            result = self._try(session, order, load(path) if path else None)
            seed = [self.setup.seed, order.number]
            noisy = gaussian_peak.with_noise(result.distance, self.setup.noise, seed)
            session.report(order, result._replace(distance=noisy))
            yield result

    def learn(self, progress: bool = False) -> dict[str, Any]:
        setup, session = self.setup, self.session()
        with (
            closing(session.log),
            tqdm(total=self.trials, unit=" trials", disable=None if progress else True) as bar,
        ):
            for _ in self.trials_of(session, progress):
                bar.update(session.learned - bar.n)
            if setup.robot != TEST_FUNCTION:
                return session.write_result()
            centre = parameters_at(gaussian_peak.centre(setup.seed)).tolist()
            return session.write_result(
                remeasured=self.true_value(session.recommended), centre=centre
            )

    def _try(self, session: Session, order: Order, model: Model | None) -> TrialResult:
        if self.setup.robot == TEST_FUNCTION:
            return TrialResult(self.true_value(order.gait))
        first_attempt = not session.log.rows or session.log.rows[-1].outcome != DISTURBED
        faults = [
            fault
            for onset, fault in self.drawn_faults
            if (
                onset <= session.learned
                if fault.duration == math.inf
                else onset == session.learned and first_attempt
            )
        ]
        return self.simulation.run(
            order.gait,
            [self.setup.seed, order.number],
            model,
            order.kept,
            faults,
            session.usual_lags(self.simulation.robot),
        )

    @cached_property
    def drawn_faults(self) -> list[tuple[int, Fault]]:
        rng, joints = np.random.default_rng([self.setup.seed, 6]), self.simulation.env.joint_names
        return [(onset, fault.draw(joints, rng)) for onset, fault in self.faults]

    def true_value(self, gait: Gait) -> float:
        """Return a gait's score without added noise. On a robot, that is a mean of fresh trials."""
        if self.setup.robot == TEST_FUNCTION:
            return gaussian_peak.true_value(point_of(gait.parameters), self.setup.seed)
        seeds = ([self.setup.seed, trial, 7] for trial in range(TRUE_VALUE_TRIALS))
        return float(np.mean([self.simulation.run(gait, seed).distance for seed in seeds]))

    def curve(self) -> list[float]:
        """Learn, and return the true value of the recommendation at each checkpoint."""
        self.learn()
        session = Session(self.setup, self.folder, self.trials)
        session.log.close()
        learner, values = self.setup.new_learner(), {}
        for row in (row for row in session.log.rows if row.outcome in (LEARNED, UNSAFE)):
            learner.retell(point_of(row.parameters) if row.parameters else None, row.distance or 0)
            if row.trial + 1 in checkpoints(self.trials):
                gait = self.setup.gait(learner.recommend())
                values[row.trial + 1] = gait
        known = {gait: self.true_value(gait) for gait in set(values.values())}
        return [known[values[count]] for count in checkpoints(self.trials)]


def checkpoints(trials: int) -> list[int]:
    return sorted({max(round(share * trials), 1) for share in CHECKPOINTS})
