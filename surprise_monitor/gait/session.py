"""The one loop of trials. The command line and the node both follow it.

Its state is a function of its log, so a run that is killed goes on as it would have.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from surprise_monitor.detector.model import Model
from surprise_monitor.detector.threshold import Sensitivity
from surprise_monitor.errors import InputError
from surprise_monitor.files import write_text
from surprise_monitor.gait.protection import TrialResult, check_lags, first_joint
from surprise_monitor.gait.setup import TEST_FUNCTION, Setup
from surprise_monitor.gait.sine import NAMES, point_of
from surprise_monitor.gait.trial import Gait
from surprise_monitor.gait.trial_log import (
    DISTURBED,
    LEARNED,
    RELEARN,
    REMEASURED,
    UNSAFE,
    Row,
    TrialLog,
)
from surprise_monitor.recordings.arrays import read_arrays, write_arrays
from surprise_monitor.sim.servo_robot import ServoRobot

ATTEMPTS = 3  # a push or a false alarm seldom comes three times in a row
REMEASUREMENTS = 5  # which takes a noise of 20% to under 10%
CALIBRATION_TRIALS = 20  # nearly five minutes of motion, for the monitor to learn the damage
IN_CHECK = "servo check"


class Order(NamedTuple):
    """A trial to run. `number` counts every row of the log, so it can seed the trial."""

    gait: Gait
    number: int
    watched: bool
    kept: bool


class Session:
    """Call `order`, run that trial, and `report` it, until there is no order.

    Attributes:
        damage: The suspects, once a trial has been disturbed three times in a row. If the servo
            check passed, the gait itself may be to blame, so the last sound gait is tried once.
            If that rings no alarm, there is no damage, and the new gait is learned as worthless.
    """

    def __init__(
        self,
        setup: Setup,
        folder: Path,
        trials: int,
        model: Path | None = None,
        relearn: bool = False,
        record: bool = False,
        simulator: ServoRobot | None = None,
    ) -> None:
        """After damage, the learner may search the `simulator` for gaits to try."""
        self._simulator = simulator
        self.setup, self.folder, self._trials = setup, folder, trials
        self._first_model, self._relearn, self._record = model, relearn, record
        self.log, self.learner = TrialLog(folder, setup), setup.new_learner()
        self.learned, self.damage, self._disturbed = 0, "", 0
        self.remeasured: list[float] = []
        self._damages: list[Row] = []
        self._lags: tuple[int, Any] = (0, 0.0)
        self._recommended: Gait | None = None
        self._sound: Gait | None = None
        for row in self.log.rows:
            try:
                self._absorb(row)
            except InputError as error:
                self.log.close()
                raise InputError(f"{self.log.path}, trial {row.trial}: {error}") from None

    @property
    def recommended(self) -> Gait:
        self._recommended = self._recommended or self.setup.gait(self.learner.recommend())
        return self._recommended

    @property
    def calibrating(self) -> bool:
        """The old model would ring at every step, so the first trials after damage go unwatched."""
        return bool(self._damages) and self.learned < self._damages[-1].trial + CALIBRATION_TRIALS

    @property
    def _learning(self) -> bool:
        return self.learned < self._trials or self.calibrating

    def prepare(self) -> Iterator[None]:
        """Do what is slow before an order, in steps of one simulated trial. `order` does it too."""
        if self.damage and self._relearn:
            self._log(Row(self.learned, RELEARN, suspects=self.damage))
        if not (self._simulator and self.learner.wants_map):
            return
        from surprise_monitor.gait.recovery.mapping import Earlier, make_map

        robot, damages = self._simulator, self._damages
        joints = [first_joint(robot, damage.suspects) or "" for damage in damages]
        first = damages[-2].trial if len(damages) > 1 else 0
        trials = slice(first, damages[-1].trial)
        points = np.reshape(self.learner.points[trials], (-1, len(NAMES)))
        earlier = Earlier(points, np.array(self.learner.scores[trials]), joints[:-1])
        seed = [self.setup.seed, 8, len(damages)]
        self.learner.follow((yield from make_map(robot, self.setup.form, earlier, joints, seed)))

    def order(self) -> Order | None:
        for _ in self.prepare():
            pass
        if self.damage:
            return None
        learning = self._learning
        if not learning and (
            len(self.remeasured) >= REMEASUREMENTS or self.setup.robot == TEST_FUNCTION
        ):
            return None
        gait = self.setup.gait(self.learner.ask()) if learning else self.recommended
        gait = self._sound if self._sound and self._disturbed == ATTEMPTS else gait
        watched = self.setup.monitored and not self.calibrating
        return Order(
            gait, len(self.log.rows), watched, learning and (self._record or self.calibrating)
        )

    def report(self, order: Order, result: TrialResult) -> None:
        parameters = order.gait.parameters if self.setup.is_sine else ()
        if result.suspects:
            during = IN_CHECK if result.in_check else "gait"
            self._log(Row(self.learned, DISTURBED, None, parameters, result.suspects, during))
            return
        sound, unsafe = (LEARNED, UNSAFE) if self._learning else (REMEASURED, REMEASURED)
        if self._disturbed == ATTEMPTS:
            self._log(self.log.rows[-1]._replace(outcome=unsafe, distance=0.0))
            return
        if not math.isfinite(result.distance):
            raise InputError(
                f"trial {self.learned} gave a distance of {result.distance}; it is not logged"
            )
        if order.kept and result.steps:
            write_arrays(self._steps_file(self.learned), result.steps, [])
        outcome = unsafe if result.rolled_over else sound
        self._log(Row(self.learned, outcome, result.distance, parameters))

    def model_path(self) -> Path | None:
        """Return the model for the robot as it is now. After damage, that is made on first use."""
        path = self._first_model
        for count, damage in enumerate(self._damages, 1):
            if not path or damage.trial + CALIBRATION_TRIALS > self.learned:
                break
            path, before = self.folder / f"model_after_damage_{count}.npz", path
            if not path.exists():
                _recalibrated(before, self._calibration_files(damage)).save(path)
        return path

    def usual_lags(self, robot: ServoRobot) -> Any:
        """Return each joint's worst lag in the trials just after the last damage."""
        if not self._damages or self.calibrating:
            return 0.0
        if self._lags[0] != len(self._damages):
            files = self._calibration_files(self._damages[-1])
            trials = (read_arrays(file).whole() for file in files)
            lags = [check_lags(robot, steps.obs[:, 0], steps.action[:, 0]) for steps in trials]
            self._lags = len(self._damages), np.max(lags, axis=0)
        return self._lags[1]

    def write_result(self, **more: Any) -> dict[str, Any]:
        names = {"parameter_names": NAMES} if self.setup.is_sine else {}
        result = {
            **{key: getattr(self.setup, key) for key in ("robot", "learner", "seed", "noise")},
            "trials": self.learned,
            **asdict(self.recommended),
            **names,
            "remeasured": float(np.mean(self.remeasured)) if self.remeasured else None,
            "remeasurements": self.remeasured,
            "damage": [*(row.suspects for row in self._damages), *filter(None, [self.damage])],
            "stopped_by_damage": bool(self.damage),
            **more,
        }
        write_text(self.folder / "result.json", json.dumps(result, indent=1))
        return result

    def _calibration_files(self, damage: Row) -> list[Path]:
        """Trials that rolled the robot over are left out, or the monitor would allow that."""
        return [
            self._steps_file(row.trial)
            for row in self.log.rows
            if row.outcome == LEARNED and 0 <= row.trial - damage.trial < CALIBRATION_TRIALS
        ]

    def _steps_file(self, trial: int) -> Path:
        return self.folder / "steps" / f"trial-{trial:05}.npz"

    def _log(self, row: Row) -> None:
        self.log.append(row)
        self._absorb(row)

    def _absorb(self, row: Row) -> None:
        if row.trial != self.learned:
            raise InputError(f"trial {self.learned} should come here; a row is missing or repeated")
        self._disturbed = self._disturbed + 1 if row.outcome == DISTURBED else 0
        has_doubt = self._sound and row.during != IN_CHECK
        self.damage = row.suspects if self._disturbed >= ATTEMPTS + bool(has_doubt) else ""
        if row.outcome == REMEASURED:
            self.remeasured.append(row.distance or 0.0)
        elif row.outcome != DISTURBED:
            self.remeasured, self._recommended = [], None
        if row.outcome in (LEARNED, UNSAFE):
            point = point_of(row.parameters) if row.parameters else None
            self.learner.retell(point, row.distance or 0.0)
            self.learned += 1
            self._sound = (
                self.setup.gait(self.learner.points[-1]) if row.outcome == LEARNED else self._sound
            )
        elif row.outcome == RELEARN:
            self.learner.note_damage()
            self._damages.append(row)


def _recalibrated(model: Path, steps: Sequence[Path]) -> Model:
    from surprise_monitor.training.adaptation import adapt

    before = Model.load(model)
    recordings = [read_arrays(path).aligned(before.obs, before.action, before.dt) for path in steps]
    # The damage is known, and is what the monitor must now take as normal.
    return adapt(before, recordings, [], Sensitivity(), force=True)
