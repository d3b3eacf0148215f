"""Say what motion the training data shows, and what to record next."""

from __future__ import annotations

import numpy as np
from scipy.ndimage import uniform_filter1d

from surprise_monitor.detector import kinds
from surprise_monitor.detector.timing import steps_in
from surprise_monitor.errors import listing
from surprise_monitor.training import roles
from surprise_monitor.training.dataset import Dataset
from surprise_monitor.training.layout import Layout
from surprise_monitor.training.runs import by_change, joined

AT_REST = 0.2  # of the motion in the busiest tenth of the time
BUSY = 0.9  # the quantile at which that tenth begins
NOISE_SECONDS = 0.1  # what is quicker is the sensors' noise
ENOUGH_MINUTES, NEARLY = 10.0, 0.95  # less is blunt on other days; breaks cost a little of it
ENOUGH_SECONDS = 10.0  # of standing, and of turning to both sides together
TURNING = 0.2  # rad/s; a gait's own sway leaves less over a second
USUAL_RANGE = (0.005, 0.995)  # quantiles, so that a glitch covers nothing
ONE_SIDED = 0.2  # of a channel's reach to one side, that it must show to the other
MOST_TOLD = 6  # channels, to keep the line short


def coverage(data: Dataset, layout: Layout) -> list[str]:
    """Return one line on what the data covers, and one on what it lacks if it lacks anything."""
    labels, dt = layout.labels, data.dt
    run = by_change(joined(data.runs), layout.arrays["periods"])
    obs = run.obs[np.isfinite(run.obs).all(axis=1)]
    second, minutes = steps_in(1, dt, 3), data.transitions * dt / 60
    covers, lacks = [f"{minutes:.1f} minutes in {len(data.runs)} run(s)"], []

    scaled = obs[:, layout.scored] * layout.arrays["obs_gain"][layout.scored]
    # Between two smoothings lies the motion, without the sensors' noise or the posture.
    quick, slow = (
        uniform_filter1d(scaled, n, axis=0) for n in (steps_in(NOISE_SECONDS, dt), second)
    )
    motion = np.median(np.abs(quick - slow), axis=1)
    motion = uniform_filter1d(motion, second)
    resting = motion < AT_REST * np.quantile(motion, BUSY)
    if commands := roles.having(roles.COMMAND, layout.roles):  # many policies stand by stepping
        resting |= ~obs[:, commands].any(axis=1)
    covers.append(f"standing {resting.mean():.0%} of the time")
    if resting.mean() * minutes * 60 < ENOUGH_SECONDS:
        lacks.append("starts, stops and standing still")

    gyros = np.flatnonzero(kinds.having(labels[: obs.shape[1]], kinds.GYRO))
    if len(gyros) >= 3:
        turning = uniform_filter1d(obs[:, gyros[2]], second)
        covers.append(f"turns from {turning.min():.1f} to {turning.max():.1f} rad/s")
        for side, sign in (("left", 1), ("right", -1)):
            if np.count_nonzero(sign * turning > TURNING) * dt < ENOUGH_SECONDS / 2:
                lacks.append(f"turns to the {side}")
    speeds = [n for n in layout.scored if kinds.kind_of(labels[n]) is kinds.SPEED]
    speeds = [n for n in speeds if "joint" not in labels[n].lower()]
    for channel in (commands or speeds)[:MOST_TOLD]:
        low, high = np.quantile(obs[:, channel], USUAL_RANGE)
        covers.append(f"{labels[channel]} from {low:.2g} to {high:.2g}")
        if min(-low, high) < ONE_SIDED * max(-low, high):
            lacks.append(f"{labels[channel]} {'below' if high > -low else 'above'} 0")
    idle = [labels[n] for n in roles.having(roles.CONSTANT, layout.roles)]
    if idle := [name for name in idle if kinds.kind_of(name) in (kinds.COMMAND, kinds.JOINT)]:
        lacks.append(f"motion of {listing(idle, 4)}")
    if minutes < NEARLY * ENOUGH_MINUTES:
        lacks.append(f"{ENOUGH_MINUTES:g} minutes in all")
    if len(data.runs) == 1:
        lacks.append("a run on another day")
    advice = [f"record next, if the robot will meet it: {'; '.join(lacks)}"] if lacks else []
    return [f"the data covers {'; '.join(covers)}", *advice]
