"""Edit runs into other days, unless the data shows such days itself."""

from __future__ import annotations

import numpy as np

from surprise_monitor.detector import kinds
from surprise_monitor.diagnosis import edits
from surprise_monitor.diagnosis.motors import Motors
from surprise_monitor.rollouts.day_sizes import (
    ALL_GAINS,
    EACH_GAIN,
    GRAVITY_ZERO,
    GYRO_ZERO,
    JOINT_ZERO,
)
from surprise_monitor.training.evidence.assembly import Assembly
from surprise_monitor.training.runs import PowerUp

DAY_SECONDS, MANY_DAYS = 120.0, 10  # so many runs this long are taken to show the days themselves
MOSTLY = 0.8  # of the data must lie in them, since the rest is not edited either
ZEROS = {kinds.JOINT: JOINT_ZERO, kinds.GYRO: GYRO_ZERO, kinds.GRAVITY: GRAVITY_ZERO}


def has_many_days(built: Assembly) -> bool:
    seconds = (
        np.array([len(run.link) for fold in built.folds for run in fold.runs]) * built.model.dt
    )
    long = seconds[seconds >= DAY_SECONDS]
    return bool(len(long) >= MANY_DAYS and long.sum() > MOSTLY * seconds.sum())


def another_day(built: Assembly, run: PowerUp, rng: np.random.Generator) -> PowerUp:
    obs, action, arrays = run.obs.copy(), run.action.copy(), built.arrays
    shared = rng.uniform(1 - ALL_GAINS, 1 + ALL_GAINS)
    each = rng.uniform(1 - EACH_GAIN, 1 + EACH_GAIN, len(Motors.of(arrays).drive))
    edits.strength(edits.Log(obs, action, run.link), arrays, shared * each)
    for channel in built.model.scored:
        label = built.layout.labels[channel]
        # Gravity keeps its length, so a tilted zero hardly moves its vertical part.
        if not (kinds.kind_of(label) is kinds.GRAVITY and label.endswith("z")):
            edits.offset(obs, channel, rng.normal(0, ZEROS.get(kinds.kind_of(label), 0)))
    return PowerUp(obs, action, run.link)
