"""The learner on a live robot: the driver alone, and then the real nodes."""

import json
import re
import signal

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from sensor_msgs.msg import JointState, Temperature
from std_srvs.srv import Trigger

from surprise_monitor.gait.driver import Driver, Limits, ServoReading
from surprise_monitor.gait.session import Session
from surprise_monitor.gait.setup import Setup
from surprise_monitor.nodes.shared.fault_messages import to_message
from surprise_monitor.rollouts.faults import Fault
from surprise_monitor.sim.servo_robot import load_servo_robot

ROBOT = load_servo_robot("quadratot")


class Bench:
    """A robot that follows its commands exactly, and slides 1 mm a tick."""

    def __init__(self, folder, speed=1, **limits):
        self.speed = speed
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
            obs = np.concatenate([[0] * 8, [-1], self.angles[-1], [0] * 9])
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


def gait_state(probe):
    return probe.heard["gait_status"][-1].message if probe.heard["gait_status"] else ""


def test_the_node_moves_only_once_started_and_ctrl_c_ends_in_the_crouch(probe, tmp_path):
    probe.listen("joint_commands", JointState)
    probe.listen("gait_status", DiagnosticStatus)
    heat = probe.node.create_publisher(Temperature, "servo_temperature", 1)
    probe.start("sim_node", robot="quadratot", speed=2)
    node = probe.start("gait_node", output=str(tmp_path / "run"), learner="random")
    probe.until(lambda: gait_state(probe) and heat.get_subscription_count())
    probe.wait(1.5)
    assert not probe.heard["joint_commands"]
    heat.publish(Temperature(temperature=80.0))
    probe.until(lambda: "80 C" in probe.call("gait/start", Trigger).message)
    heat.publish(Temperature(temperature=30.0))
    probe.until(lambda: probe.call("gait/start", Trigger).success)
    probe.until(
        lambda: (
            probe.heard["joint_commands"]
            and np.abs(probe.heard["joint_commands"][-1].position - ROBOT.crouch).max() > 0.2
        )
    )
    node.process.send_signal(signal.SIGINT)
    probe.until(lambda: node.process.poll() is not None)
    probe.wait(0.2)
    assert node.process.returncode == 0
    np.testing.assert_allclose(probe.heard["joint_commands"][-1].position, ROBOT.crouch)


def test_a_servo_fails_the_monitor_names_it_and_the_robot_walks_again(probe, tmp_path, monkeypatch):
    # A process that is frozen while it holds Fast DDS's shared memory stalls every publisher.
    monkeypatch.setenv("FASTDDS_BUILTIN_TRANSPORTS", "UDPv4")
    model, folder = str(ROBOT.monitor), tmp_path / "run"
    probe.listen("gait_status", DiagnosticStatus)
    faults = probe.node.create_publisher(DiagnosticArray, "fault", 1)
    monitor = probe.start("monitor_node", model=model)
    probe.start("sim_node", robot="quadratot", speed=25)
    options = {"start": True, "relearn": True, "arena_radius": 1e6, "trials": 24}
    # These gaits do not depend on timing, and none comes near rolling over, which would stop it.
    options |= {"learner": "random", "seed": 8}
    probe.start("gait_node", output=str(folder), model=model, **options)
    probe.until(lambda: re.fullmatch(r"trial [1-9]", gait_state(probe)), 60)
    monitor.process.send_signal(signal.SIGSTOP)
    probe.wait(2)
    monitor.process.send_signal(signal.SIGCONT)
    now = gait_state(probe)
    probe.until(lambda: gait_state(probe) != now and gait_state(probe).startswith("trial"), 60)
    faults.publish(to_message(Fault("dead_motor", target="inner2")))
    probe.until(lambda: gait_state(probe).startswith(("finished", "stopped")), 240)
    assert gait_state(probe) == "finished"
    result = json.loads((folder / "result.json").read_text())
    assert len(result["damage"]) == 1 and "inner2" in result["damage"][0].split()[0]
    alarms = [s.message for s in probe.heard["surprise_status"] if s.message.startswith("anomaly")]
    assert any("inner2" in alarm.split(",")[0] for alarm in alarms)
    assert result["remeasured"] > 5 and (folder / "model_after_damage_1.npz").exists()
