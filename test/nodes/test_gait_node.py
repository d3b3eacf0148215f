"""The learner on a live robot: the driver alone, and then the real nodes."""

import csv
import json
import math
import signal

import numpy as np
import pytest
import yaml
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from sensor_msgs.msg import JointState, Temperature
from std_srvs.srv import Trigger

from surprise_monitor.gait.driver import Driver, Limits, ServoReading
from surprise_monitor.gait.session import Session
from surprise_monitor.gait.setup import Setup
from surprise_monitor.nodes.shared.fault_messages import to_message
from surprise_monitor.nodes.shared.statuses import values_of
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.sim.servo_robot import BUILT_IN, load_servo_robot

ROBOT = load_servo_robot("quadratot")


class Bench:
    """A robot that follows its commands exactly, and slides 1 mm a tick."""

    def __init__(self, folder, speed=1, **limits):
        self.speed, self.gravity = speed, -1
        self.session = Session(
            Setup("quadratot", "random", start=(300, 1, 1, 1, 1), monitored=True), folder, 3
        )
        self.driver = Driver(ROBOT, self.session, Limits(**limits), lambda: True, self.seconds)
        self.driver.monitor, self.angles, self.x, self.lost = (
            ("ok", ""),
            [ROBOT.crouch * 0.5],
            0.0,
            False,
        )

    def seconds(self):
        return len(self.angles) / ROBOT.rate / self.speed

    def run(self, ticks):
        for _ in range(ticks):
            obs = np.concatenate([[0] * 8, [self.gravity], self.angles[-1], [0] * 9])
            if command := self.driver.step(
                None if self.lost else ServoReading(obs, np.array([self.x, 0, 0]))
            ):
                self.angles.append(np.array(command))
                self.x += 0.001
        return self


HAZARDS = {
    "odometry or joint states are missing": lambda bench: setattr(bench, "lost", True),
    "left the arena": lambda bench: setattr(bench, "x", 2.1),
    "servo inner2 is at 70 C": lambda bench: bench.driver.temperatures.update(inner2=70),
    "the monitor is not ready: it is stale": lambda bench: setattr(
        bench.driver, "monitor", ("stale", "")
    ),
    "by request": lambda bench: bench.driver.stop("by request"),
}


@pytest.mark.parametrize("cause", HAZARDS)
def test_every_way_of_stopping_eases_into_the_crouch_and_learns_nothing(tmp_path, cause):
    bench = Bench(tmp_path).run(50)
    assert len(bench.angles) == 1 and not bench.driver.start()
    assert np.abs(bench.run(330).angles[-1] - ROBOT.crouch).max() > 0.3
    HAZARDS[cause](bench)
    assert not bench.run(900).driver.moving and cause in bench.driver.state
    np.testing.assert_allclose(bench.angles[-1], ROBOT.crouch)
    assert np.abs(np.diff(bench.angles, axis=0)).max() <= 2.9 / 40 + 1e-9
    assert not bench.session.log.rows


@pytest.mark.parametrize("speed", [1, 25])
def test_a_trial_that_the_monitor_lost_sight_of_is_run_again_once_it_is_back(tmp_path, speed):
    bench = Bench(tmp_path, speed, arena_radius=100).run(1)
    bench.driver.start()
    bench.run(330).driver.monitor = "stale", ""
    np.testing.assert_allclose(bench.run(speed * 400).angles[-1], ROBOT.crouch)
    assert bench.driver.state == "resting before trial 0" and not bench.session.log.rows
    bench.driver.monitor = "ok", ""
    assert bench.run(600).session.learner.scores == pytest.approx([48])


def test_a_monitor_that_lapses_in_three_trials_in_a_row_stops_the_run(tmp_path):
    bench = Bench(tmp_path).run(1)
    bench.driver.start()
    for _ in range(3):
        assert bench.run(300).driver.state == "trial 0"
        bench.driver.monitor = "invalid", ""
        bench.run(1).driver.monitor = "ok", ""
    assert bench.run(200).driver.state == "stopped: the monitor keeps lapsing: it is invalid"


def test_it_waits_for_a_go_ahead_and_measures_only_the_12_s(tmp_path):
    bench = Bench(tmp_path, go_ahead=True).run(1)
    for trial in (1, 2):
        bench.driver.start()
        assert "go ahead" in bench.run(1500).driver.state
        assert bench.session.learner.scores == pytest.approx([48] * trial)


def test_a_gait_that_rolls_the_robot_over_scores_0_and_is_not_tried_again(tmp_path):
    bench = Bench(tmp_path).run(1)
    bench.driver.start()
    rolling = bench.run(330).session.order().gait
    bench.gravity = 1
    assert bench.run(300).driver.state == "stopped: the robot has rolled over"
    assert [row[1:4] for row in bench.session.log.rows] == [("unsafe", 0, rolling.parameters)]
    assert bench.session.order().gait != rolling


def test_it_holds_the_crouch_and_can_be_stopped_while_it_searches_the_simulator(tmp_path):
    bench = Bench(tmp_path)
    bench.session = Session(Setup("quadratot"), tmp_path / "run", 3, relearn=True, simulator=ROBOT)
    bench.session.damage = "joint_pos.inner0"
    bench.driver = Driver(ROBOT, bench.session, Limits(), lambda: True, bench.seconds)
    bench.run(1).driver.start()
    assert bench.run(90).driver.state.startswith("searching the simulator")
    np.testing.assert_allclose(bench.angles[-5:], [ROBOT.crouch] * 5)
    bench.driver.stop("by request")
    assert bench.run(100).driver.state == "stopped: by request"


def gait_state(probe):
    return probe.heard["gait_status"][-1].message if probe.heard["gait_status"] else ""


def test_the_node_moves_only_once_started_and_ctrl_c_ends_in_the_crouch(probe, tmp_path):
    probe.listen("joint_commands", JointState)
    probe.listen("gait_status", DiagnosticStatus)
    probe.listen("observation", JointState)
    probe.start("sim_node", robot="quadratot", speed=2)
    node = probe.start("gait_node", output=str(tmp_path / "run"), learner="random")
    heat = probe.publisher(Temperature, "servo_temperature", "gait")
    probe.hears("observation", 60)
    assert not probe.heard["joint_commands"]
    heat.publish(Temperature(temperature=80.0))
    probe.until(lambda: "80 C" in probe.call("gait/start", Trigger).message)
    heat.publish(Temperature(temperature=30.0))
    commands = probe.heard["joint_commands"]

    def off_the_crouch():
        return np.abs(commands[-1].position - ROBOT.crouch).max() if commands else 0

    probe.until(lambda: probe.call("gait/start", Trigger).success)
    run_until(probe, lambda: off_the_crouch() > 0.2)
    node.process.send_signal(signal.SIGINT)
    probe.until(lambda: node.process.poll() is not None)
    assert node.process.returncode == 0
    probe.until(lambda: off_the_crouch() < 1e-6)


def run_until(probe, condition):
    """A busy machine can starve the robot or the monitor, which rightly stops the run.

    It is then started again, as an operator would. Any other stop fails the test. Only a lack of
    progress counts against the patience.
    """
    while not condition():
        state = gait_state(probe)
        if state.startswith("stopped"):
            assert "are missing" in state or "the monitor" in state, state
            probe.until(lambda: probe.call("gait/start", Trigger).success)
        probe.until(lambda state=state: condition() or gait_state(probe) != state, 300)


@pytest.fixture
def steady_robot(tmp_path):
    """QuadraTot with half the amplitude. No gait tilts it by much over 30 degrees."""
    changed = {"mjcf": str(ROBOT.mjcf), "unit": ROBOT.unit / 2}
    content = yaml.safe_load(BUILT_IN["quadratot"].read_text()) | changed
    (tmp_path / "steady.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    return str(tmp_path / "steady.yaml")


def start_learning(probe, robot, speed, **parameters):
    probe.listen("gait_status", DiagnosticStatus)
    monitor = probe.start("monitor_node", model=str(ROBOT.monitor))
    probe.start("sim_node", robot=robot, servos=True, speed=speed)
    probe.start("gait_node", robot=robot, model=str(ROBOT.monitor), arena_radius=1e6, **parameters)
    return monitor


def trials_learned(probe):
    return max(
        (int(values_of(status)["trials"]) for status in probe.heard["gait_status"]), default=0
    )


def test_a_frozen_monitor_ends_the_trial_and_learning_goes_on_once_it_is_back(
    probe, tmp_path, monkeypatch, steady_robot
):
    # A process that is frozen while it holds Fast DDS's shared memory stalls every publisher.
    monkeypatch.setenv("FASTDDS_BUILTIN_TRANSPORTS", "UDPv4")
    monitor = start_learning(probe, steady_robot, 5, output=str(tmp_path / "run"), start=True)
    run_until(probe, lambda: gait_state(probe).startswith("trial"))
    statuses = probe.heard["gait_status"]
    monitor.process.send_signal(signal.SIGSTOP)
    try:
        frozen_at = len(statuses)
        run_until(probe, lambda: any("the monitor" in one.message for one in statuses[frozen_at:]))
    finally:
        monitor.process.send_signal(signal.SIGCONT)
    before = trials_learned(probe)
    run_until(probe, lambda: trials_learned(probe) > before)


def test_a_servo_fails_the_monitor_names_it_and_bayes_walks_again_at_once(
    probe, cli, tmp_path, steady_robot
):
    folder, healthy = tmp_path / "run", 8
    options = ("--robot", steady_robot, "--model", ROBOT.monitor, "--trials", healthy, "--no-video")
    cli("gait", *options, "-o", folder)
    start_learning(probe, steady_robot, 25, output=str(folder), relearn=True, trials=healthy + 1)
    dead = Fault("dead_motor", target="inner2", duration=math.inf)
    probe.publisher(DiagnosticArray, "fault", "sim").publish(to_message(dead))
    probe.until(lambda: any(probe.values("disturbance")))
    probe.until(lambda: probe.call("gait/start", Trigger).success)
    run_until(probe, lambda: gait_state(probe).startswith("finished"))

    result = json.loads((folder / "result.json").read_text())
    assert "inner2" in result["damage"][0].split()[0]
    alarms = [s.message for s in probe.heard["surprise_status"] if s.message.startswith("anomaly")]
    assert any("inner2" in alarm.split(",")[0] for alarm in alarms)
    assert any(one.message.startswith("searching") for one in probe.heard["gait_status"])
    rows = csv.DictReader((folder / "trials.csv").read_text().splitlines())
    walked = [float(row["distance"]) for row in rows if row["outcome"] == "learned"]
    assert max(walked[healthy : healthy + 5]) > max(walked[:healthy])
    assert max(result["remeasurements"]) > 20
    assert (folder / "model_after_damage_1.npz").exists()
