"""What `gait` leaves behind: comparisons, learning curves and a video."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from surprise_monitor.analysis.figures import save
from surprise_monitor.analysis.markdown import markdown_table
from surprise_monitor.files import write_text
from surprise_monitor.gait.setup import TEST_FUNCTION
from surprise_monitor.gait.simulated.run import GaitRun, checkpoints
from surprise_monitor.gait.trial import Gait
from surprise_monitor.gait.trial_log import (
    DISTURBED,
    LEARNED,
    RELEARN,
    REMEASURED,
    UNSAFE,
    TrialLog,
)
from surprise_monitor.parallel import Workers

VIDEO_SIZE, VIDEO_FPS = (640, 480), 20


def _unit(run: GaitRun) -> str:
    return "value" if run.setup.robot == TEST_FUNCTION else "distance (cm)"


def plot_trials(run: GaitRun) -> None:
    with closing(TrialLog(run.folder, run.setup)) as log:
        rows = log.rows
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for outcome, marker in ((LEARNED, "."), (UNSAFE, "x"), (REMEASURED, "*")):
        if points := [(row.trial, row.distance) for row in rows if row.outcome == outcome]:
            axes.plot(*np.array(points).T, marker, label=outcome)
    for outcome, colour, label in (
        (DISTURBED, "tab:orange", "disturbed"),
        (RELEARN, "tab:red", "damage"),
    ):
        if trials := [row.trial for row in rows if row.outcome == outcome]:
            axes.vlines(trials, 0, 1, colour, label=label, transform=axes.get_xaxis_transform())
    axes.set(xlabel="trial", ylabel=_unit(run))
    axes.set_title(f"{run.setup.learner} on {Path(run.setup.robot).name}", parse_math=False)
    axes.legend()
    save(figure, run.folder / "learning_curve.png")


def compare(base: GaitRun, learners: Sequence[str], seeds: int, workers: Workers) -> str:
    """Run each learner from the same starts. Return the table of their true values."""
    runs = [
        replace(
            base,
            setup=replace(base.setup, learner=name, seed=seed),
            folder=base.folder / name / f"seed-{seed}",
        )
        for name in learners
        for seed in range(base.setup.seed, base.setup.seed + seeds)
    ]
    curves = np.reshape(
        list(workers.map(GaitRun.curve, runs, "learning")), (len(learners), seeds, -1)
    )
    counts, means = checkpoints(base.trials), curves.mean(axis=1)
    errors = curves.std(axis=1) / max(seeds - 1, 1) ** 0.5
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    for name, mean, error in zip(learners, means, errors, strict=True):
        axes.errorbar(counts, mean, error, marker="o", capsize=2, label=name)
    axes.set(xlabel="trials", ylabel=f"true {_unit(base)} of the recommendation")
    figure.legend(loc="outside right center")
    save(figure, base.folder / "learning_curves.png")
    table = markdown_table(
        {"learner": name}
        | {f"after {n}": f"{m:.1f} ± {e:.1f}" for n, m, e in zip(counts, mean, error, strict=True)}
        for name, mean, error in zip(learners, means, errors, strict=True)
    )
    numbers = {"trials": counts, "true_values": dict(zip(learners, curves.tolist(), strict=True))}
    write_text(base.folder / "comparison.json", json.dumps(numbers))
    write_text(base.folder / "comparison.md", f"{table}\n")
    return table


def film_gait(run: GaitRun, gait: Gait, path: Path) -> None:
    """The robot has the run's lasting faults."""
    from surprise_monitor.experiments.video.codec import write_frames
    from surprise_monitor.sim.camera import Camera
    from surprise_monitor.sim.scene import build_scene

    robot = run.simulation.robot
    faults = [fault for _, fault in run.drawn_faults if fault.duration == np.inf]
    run.simulation.run(gait, [run.setup.seed], faults=faults)
    poses = run.simulation.poses
    shown = poses[np.arange(0, len(poses), robot.rate / VIDEO_FPS).astype(int)]
    scene, distance = build_scene(robot.physical), robot.physical.viewing_distance
    with closing(Camera(scene, VIDEO_SIZE, distance)) as camera:
        write_frames(map(camera.picture, shown), VIDEO_SIZE, VIDEO_FPS, path)
