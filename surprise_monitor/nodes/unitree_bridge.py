"""A Unitree robot's lowstate and lowcmd as `observation` and `action`. It only listens."""

from __future__ import annotations

import time

import rclpy
from diagnostic_msgs.msg import DiagnosticArray

from surprise_monitor.bridges.unitree_dds import UnitreeListener
from surprise_monitor.bridges.unitree_status import LinkWatch
from surprise_monitor.detector.model import Model
from surprise_monitor.errors import InputError, listing
from surprise_monitor.nodes.shared.shell import Shell
from surprise_monitor.nodes.shared.statuses import diagnostics, status_message
from surprise_monitor.nodes.shared.step_topics import ChannelPublisher
from surprise_monitor.streams.live import LEVEL_OK
from surprise_monitor.streams.unitree.identity import Identity
from surprise_monitor.streams.unitree.robots import robot_named
from surprise_monitor.streams.unitree.stepper import USUAL_RATE, Stepper

POLL_SECONDS = 0.0193  # no multiple of 2 ms, so some polls come just after a message
SERVE_EVERY = 10  # polls
STEPS_TO_RECOGNISE = 100  # time for every joint of a simulated robot to leave 0


class UnitreeBridge(Shell):
    def __init__(self) -> None:
        super().__init__("unitree_bridge")
        self._robot = robot_named(self.setting("robot", "go2"))
        interface, domain = self.setting("interface", ""), self.setting("domain", 0)
        rate, model = self.setting("rate", USUAL_RATE), self.setting("model", "")
        if not (10 <= rate <= 250 and 0 <= domain <= 232):
            raise InputError("rate must be from 10 to 250 Hz, and domain from 0 to 232")
        loaded = Model.load(model) if model else None
        dt, actions = (loaded.dt, loaded.action.labels) if loaded else (1 / rate, None)
        self._stepper = Stepper(self._robot, dt, actions)
        self._listener = UnitreeListener(self._robot, interface, domain)
        if self._listener.shared_domain:
            self.get_logger().warning(
                f"ROS already runs Cyclone DDS in domain {domain}, so CYCLONEDDS_URI chooses the "
                f"interface; make sure that it names {interface}"
            )
        self._steps: dict[str, ChannelPublisher] = {}
        self._advertise()
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._watch, self._reported = LinkWatch(self._stepper, interface, domain), time.monotonic()
        self._identity, self._recognised = Identity(self._robot.family), False
        self._motors = 0
        self._levels = {"link": -1, "motors": LEVEL_OK}

    def spin(self) -> None:
        """A plain loop, because an executor's wake-up costs more than a poll does."""
        while self.context.ok():
            for _ in range(SERVE_EVERY):
                time.sleep(POLL_SECONDS)
                self._poll()
            if time.monotonic() - self._reported >= 1:
                self._report()
            rclpy.spin_once(self, timeout_sec=0)

    def _advertise(self) -> None:
        for topic, names in self._stepper.channels.items():
            if topic not in self._steps:
                self._steps[topic] = ChannelPublisher(self, topic, names)

    def _poll(self) -> None:
        for arrived, topic, data in self._listener.poll():
            for message in self._stepper.feed(topic, data, arrived):
                if self._recognised or self._recognise():
                    self._advertise()
                    self._steps[message.topic].publish(round(message.time * 1e9), message.values)

    def _recognise(self) -> bool:
        """Nothing is published under names that may be another robot's."""
        self._identity.hear(self._stepper.last_state)
        self._recognised = self._identity.fitting() is self._robot
        return self._recognised

    def _check_motors(self) -> None:
        """Motors come up one by one, so only a set that has stopped growing is judged."""
        self._identity.hear(self._stepper.last_state)
        before, self._motors = self._motors, len(self._identity.slots)
        if self._motors == before > 0:
            self._identity.check(self._robot)

    def _report(self) -> None:
        seconds, self._reported = time.monotonic() - self._reported, time.monotonic()
        if self._stepper.steps > STEPS_TO_RECOGNISE:
            self._check_motors()
        elif not self._stepper.states:
            types, package = self._listener.state_types(), self._robot.family.package
            if types and not any(name.startswith(package) for name in types):
                raise InputError(
                    f"robot is {self._robot.name}, which speaks {package}, but lowstate is "
                    f"{listing(types)}. go2 and h1 speak unitree_go; the others, unitree_hg"
                )
        statuses = self._watch.statuses(seconds)
        name = self.get_fully_qualified_name().lstrip("/")
        messages = [
            status_message(self.get_namespace(), f"{name}: {part}", *s)
            for part, s in statuses.items()
        ]
        self._diagnostics.publish(diagnostics(self, messages))
        changed = {s.message for part, s in statuses.items() if s.level != self._levels[part]}
        self._levels = {part: status.level for part, status in statuses.items()}
        for message in changed:
            self.get_logger().info(message)
