"""The gait learner as a ROS node. Its logic is in `gait.driver` and `gait.session`."""

from __future__ import annotations

import math
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState, Temperature
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

from surprise_monitor.errors import InputError
from surprise_monitor.gait.driver import Driver, Limits, ServoReading
from surprise_monitor.gait.readings import ServoReader
from surprise_monitor.gait.recovery.simulator import simulator_for
from surprise_monitor.gait.session import Session
from surprise_monitor.gait.setup import DEFAULT_TRIALS, Setup
from surprise_monitor.nodes.shared.shell import LISTEN, Shell
from surprise_monitor.nodes.shared.statuses import status_message, values_of
from surprise_monitor.nodes.shared.step_topics import ChannelPublisher, StepPublisher
from surprise_monitor.sim.servo_robot import load_servo_robot
from surprise_monitor.streams.live import LEVEL_OK, LEVEL_WARN

SILENCE_SECONDS = 0.5  # without a reading, the robot is eased down blind
MONITOR_SILENCE_SECONDS = 1.0  # twice that, since the monitor waits for this node's steps
ANNOUNCE_SECONDS = 1.0  # the usual period of ROS diagnostics
ASK_AGAIN_SECONDS = 5.0  # for a lost reply; a model loads in well under a second
SIGNAL_POLL_SECONDS = 0.1  # how soon Ctrl-C is noticed
# Answering a backlog, as after a long fit, would send commands faster than the guard allows.
FRESH = QoSProfile(depth=2, reliability=ReliabilityPolicy.BEST_EFFORT)


class GaitNode(Shell):
    """It answers each joint state with a command. With none, a timer eases the robot down."""

    finishes_on_signal = True

    def __init__(self) -> None:
        super().__init__("gait")
        robot = self._robot = load_servo_robot(self.setting("robot", "quadratot"))
        model = self._model = self.setting("model", "")
        given = {
            n: self.setting(n, getattr(Setup, n))
            for n in ("learner", "seed", "form", "population", "bump_by")
        }
        setup = Setup(robot.description, monitored=bool(model), **given)
        folder = self.setting("output", "") or time.strftime("gait_%Y_%m_%d-%H_%M_%S")
        trials = self.setting("trials", DEFAULT_TRIALS)
        relearn, record = self.setting("relearn", False), self.setting("record", False)
        simulator = self.setting("simulator", "")
        self._session = Session(
            setup,
            Path(folder).expanduser(),
            trials,
            Path(model) if model else None,
            relearn,
            record,
            simulator_for(robot, simulator, self.get_logger().warning) if relearn else None,
        )
        limits = Limits(
            **{name: self.setting(name, value) for name, value in vars(Limits()).items()}
        )
        if not (trials > 0 and limits.arena_radius > 0 and limits.hot_celsius > 0):
            raise InputError("trials, arena_radius and hot_celsius must be above 0")
        self._driver = Driver(robot, self._session, limits, self._monitor_has_model)
        self._readings = ServoReader(robot, self._on_reading)
        self._start_soon = self.setting("start", False)

        self._steps, self._episode = StepPublisher(self, robot.obs_names, robot.action_names), 0
        self._arrays = self.setting("array_commands", False)
        self._commands: Any = (
            self.create_publisher(Float64MultiArray, "joint_commands", 10)
            if self._arrays
            else ChannelPublisher(self, "joint_commands", list(robot.joints))
        )
        self._status = self.create_publisher(DiagnosticStatus, "gait_status", 10)
        for topic, kind in (("joint_states", JointState), ("odom", Odometry)):
            self.create_subscription(kind, topic, partial(self._on_input, topic), FRESH)
        self.create_subscription(Temperature, "servo_temperature", self._on_temperature, LISTEN)
        # Made first, so that a monitor that is heard knows where to reply.
        self._setter = self.create_client(SetParameters, "surprise_monitor/set_parameters")
        self.create_subscription(DiagnosticStatus, "surprise_status", self._on_monitor, LISTEN)
        self.create_service(Trigger, "gait/start", self._on_start)
        self.create_service(Trigger, "gait/stop", self._on_stop)
        self._requests: list[Any] = []
        self._monitored = self._announced = self._asked = -math.inf
        # Counted in ticks: after a stall of its own, the timer fires before the waiting readings.
        self._silent_ticks = math.inf
        self._said = ""
        self.every(1 / robot.rate, self._watch)

    def spin(self) -> None:
        while not (self.signalled and not self._driver.moving):
            rclpy.spin_once(self, timeout_sec=SIGNAL_POLL_SECONDS)
            if self.signalled:
                self._start_soon = False
                self._driver.stop("it was asked to end")

    def close(self) -> None:
        self._session.log.close()

    def _on_input(self, topic: str, message: Any) -> None:
        self._readings.feed(topic, message, time.monotonic())

    def _on_reading(self, seconds: float, reading: ServoReading) -> None:
        driver, nanoseconds = self._driver, round(seconds * 1e9)
        self._send(self._step(reading), nanoseconds)
        self._silent_ticks = 0
        if self._episode != driver.episode:
            self._episode = driver.episode
            self._steps.end_episode()
        self._steps.publish(nanoseconds, reading.obs, np.array(driver.held))
        if self._start_soon:
            self._start_soon = bool(driver.start())

    def _step(self, reading: ServoReading | None) -> list[float] | None:
        try:
            return self._driver.step(reading)
        except (InputError, OSError) as error:  # a full disk must still end in the crouch
            self._driver.stop(str(error))
            return None

    def _send(self, command: list[float] | None, nanoseconds: int) -> None:
        if command and self._arrays:
            self._commands.publish(Float64MultiArray(data=command))
        elif command:
            self._commands.publish(nanoseconds, np.array(command))

    def _watch(self) -> None:
        driver, now = self._driver, time.monotonic()
        self._silent_ticks += 1
        if self._silent_ticks > SILENCE_SECONDS * self._robot.rate:
            self._send(self._step(None), self.get_clock().now().nanoseconds)
        if now - self._monitored > MONITOR_SILENCE_SECONDS:
            driver.monitor = "silent", ""
        state = "; ".join(filter(None, (driver.state, self._readings.problem)))
        if state != self._said:
            self.get_logger().info(state)
        if state != self._said or now - self._announced > ANNOUNCE_SECONDS:
            self._said, self._announced = state, now
            level = LEVEL_WARN if state.startswith(("stop", "easing")) else LEVEL_OK
            values = {"trials": str(self._session.learned), "folder": str(self._session.folder)}
            self._status.publish(
                status_message(self.get_namespace(), self.get_name(), level, state, values)
            )

    def _monitor_has_model(self) -> bool:
        """After damage, hand the monitor the new model, and wait until it has taken it."""
        wanted = self._session.model_path()
        if not wanted or wanted == Path(self._model):
            return True
        if any(one.done() and one.result().results[0].successful for one in self._requests):
            self._model, self._requests = str(wanted), []
            return True
        if time.monotonic() - self._asked > ASK_AGAIN_SECONDS and self._setter.service_is_ready():
            value = Parameter("model", value=str(wanted.absolute())).to_parameter_msg()
            self._requests.append(
                self._setter.call_async(SetParameters.Request(parameters=[value]))
            )
            self._asked = time.monotonic()
        return False

    def _on_monitor(self, message: DiagnosticStatus) -> None:
        values = values_of(message)
        self._monitored = time.monotonic()
        self._driver.monitor = (
            values.get("status", "silent"),
            values.get("suspects", "").replace(",", " "),
        )

    def _on_temperature(self, message: Temperature) -> None:
        self._driver.temperatures[message.header.frame_id] = message.temperature

    def _on_start(self, _: Any, response: Any) -> Any:
        refusal = "it is ending" if self.signalled else self._driver.start()
        response.success, response.message = not refusal, refusal
        return response

    def _on_stop(self, _: Any, response: Any) -> Any:
        self._start_soon, response.success = False, True
        self._driver.stop("by request")
        return response
