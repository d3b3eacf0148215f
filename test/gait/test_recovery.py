"""Recovery from damage: the map, its correction by trials, and the simulator behind it."""

import csv
import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
import yaml

from surprise_monitor import InputError
from surprise_monitor.gait.protection import TrialResult, first_joint
from surprise_monitor.gait.recovery import gait_map, mapping
from surprise_monitor.gait.recovery.gait_map import GaitMap
from surprise_monitor.gait.recovery.search import brisk_gaits, leaders
from surprise_monitor.gait.recovery.simulator import simulator_for
from surprise_monitor.gait.session import Session
from surprise_monitor.gait.setup import Setup
from surprise_monitor.gait.simulated.trials import SimulatedTrials
from surprise_monitor.gait.sine import SineGait, point_of
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.sim.servo_robot import BUILT_IN, load_servo_robot

ROBOT = load_servo_robot("quadratot")
QUICK = SineGait((400, 0.8, 0.6, -0.8, -0.4))
NO_TRIALS = np.zeros((0, 5)), np.zeros(0)


def finished(steps):
    try:
        while True:
            next(steps)
    except StopIteration as stop:
        return stop.value


def test_the_correction_agrees_with_the_textbook_formula():
    points = np.array([[0.2, 0, 0, 0, 0], [0.5, 0, 0, 0, 0]])
    mean, doubt = GaitMap(points, np.array([100.0, 80.0]))._corrected(points[:1], np.array([40.0]))
    apart = 5**0.5 * 0.3 / gait_map.NEIGHBOURHOOD
    likeness = np.array([1, (1 + apart + apart**2 / 3) * np.exp(-apart)])
    shared = gait_map.SHARED_ERROR**2 + gait_map.OWN_ERROR**2 * likeness
    gain = shared / (shared[0] + gait_map.TRIAL_NOISE**2)
    np.testing.assert_allclose(mean, [100, 80] * (1 - 0.6 * gain))
    np.testing.assert_allclose(doubt, [100, 80] * np.sqrt(shared[0] - gain * shared))


def test_ten_trials_find_the_one_gait_that_the_simulator_was_right_about():
    points = np.random.default_rng(0).random((20, 5))
    chart, walked = GaitMap(points, np.linspace(100, 40, 20)), np.full(20, 15.0)
    walked[5] = chart.distances[5]
    assert (chart.next_to_try(*NO_TRIALS) == points[0]).all()
    tried = []
    for _ in range(10):
        point = chart.next_to_try(points[tried], walked[tried])
        tried.append(points.tolist().index(point.tolist()))
    assert (chart.best(points[tried], walked[tried]) == points[5]).all()


def test_leaders_leave_out_a_gait_that_is_near_a_better_one():
    points = np.outer([0.1, 0.15, 0.5, 0.9], [1, 0, 0, 0, 0])
    assert leaders(points, np.array([8, 9, 2, 5]), 2, 0.1) == [1, 3]


def test_the_earlier_trials_tell_a_slippery_floor_and_with_none_the_description_stands():
    real = SimulatedTrials(replace(ROBOT, friction=0.5 * ROBOT.friction))
    points = brisk_gaits(40, np.random.default_rng(0))
    walked = np.array([real.run(SineGait.at(point, "code"), [7]).distance for point in points])
    best = np.argsort(-walked)[:5]
    found = finished(
        mapping.matched(ROBOT, "code", mapping.Earlier(points[best], walked[best], []), [0])
    )
    assert found.friction < 0.7 * ROBOT.friction
    assert finished(mapping.matched(ROBOT, "code", mapping.Earlier(*NO_TRIALS, []), [0])) == ROBOT


def test_the_searchs_dead_servo_and_its_estimates_agree_with_whole_trials():
    healthy, damaged = SimulatedTrials(ROBOT), SimulatedTrials(ROBOT, ["inner1"])
    whole = damaged.run(QUICK, [0]).distance
    dead = Fault("dead_motor", target="inner1", duration=math.inf)
    assert healthy.run(QUICK, [0], faults=[dead]).distance == pytest.approx(whole, rel=0.15)
    assert healthy.run(QUICK, [0]).distance != pytest.approx(whole, rel=0.15)
    assert damaged.estimate(QUICK, [0], hopeless=0) == whole
    assert damaged.estimate(QUICK, [0], hopeless=math.inf) == pytest.approx(whole, rel=0.4)
    assert len(damaged.poses) < 4 * ROBOT.rate


@pytest.mark.parametrize(
    ("suspects", "joint"),
    [("base_ang_vel.x joint_vel.outer2 joint_pos.centre", "outer2"), ("unknown", None)],
)
def test_the_first_suspect_that_is_a_joint_is_taken_as_dead(suspects, joint):
    assert first_joint(ROBOT, suspects) == joint


def test_a_simulator_that_cannot_run_is_a_warning_unless_it_was_asked_for(tmp_path):
    content = yaml.safe_load(BUILT_IN["quadratot"].read_text())
    (path := tmp_path / "own.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    warnings = []
    assert simulator_for(ROBOT, "", warnings.append) == ROBOT
    assert simulator_for(ROBOT, "none", warnings.append) is None and not warnings
    assert simulator_for(load_servo_robot(path), "", warnings.append) is None
    assert "quadratot.xml" in warnings[0]
    for name, cause in ((str(path), "cannot build"), ("go2", "must have the robot's joints")):
        with pytest.raises(InputError, match=cause):
            simulator_for(ROBOT, name, warnings.append)


def test_a_run_that_is_cut_during_recovery_from_a_second_damage_goes_on_alike(
    tmp_path, monkeypatch
):
    for name, size in (("STARTS", 6), ("GENERATIONS", 0), ("MATCHED_TRIALS", 1), ("MAP_GAITS", 4)):
        monkeypatch.setattr(mapping, name, size)
    killed = []
    monkeypatch.setattr(
        mapping,
        "SimulatedTrials",
        lambda robot, dead: killed.append(dead) or SimulatedTrials(robot, dead),
    )

    def opened(folder):
        return Session(Setup("quadratot"), folder, 99, relearn=True, simulator=ROBOT)

    def walk(session, trials):
        for _ in range(trials):
            order = session.order()
            session.report(order, TrialResult(50 * point_of(order.gait.parameters)[2]))

    whole = opened(tmp_path / "whole")
    for joint in ("inner0", "outer3"):
        whole.damage = f"joint_pos.{joint}"
        walk(whole, 3)
    assert killed[-1] == ["inner0", "outer3"]
    resumed = opened(shutil.copytree(tmp_path / "whole", tmp_path / "cut"))
    for session in (whole, resumed):
        walk(session, 9)
    assert resumed.log.rows == whole.log.rows and resumed.recommended == whole.recommended


def test_on_a_heavier_robot_the_first_trials_after_damage_walk_far(cli, tmp_path):
    changed = {"mjcf": str(ROBOT.mjcf), "mass_scale": 1.15, "friction": 1.3}
    content = yaml.safe_load(BUILT_IN["quadratot"].read_text()) | changed
    (path := tmp_path / "heavy.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    options = ("--robot", path, "--model", ROBOT.monitor, "--relearn", "--simulator", "quadratot")
    options += ("--trials", 11, "--fault", "10:dead_motor:outer1", "--no-video")
    printed = cli("gait", *options, "-o", tmp_path / "run")
    rows = csv.DictReader((tmp_path / "run" / "trials.csv").read_text().splitlines())
    walked = [float(row["distance"]) for row in rows if row["outcome"] == "learned"]
    assert np.mean(walked[10:15]) > 80 and float(printed.split()[-1]) > 80
