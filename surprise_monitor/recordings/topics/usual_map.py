"""A channel map for the topics that most ROS robots have."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np

from surprise_monitor.errors import listing
from surprise_monitor.recordings.bags.bag import Bag
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.recordings.topics.joints import (
    JOINT_STATE,
    in_words,
    publishers_of,
    why_left_out,
)
from surprise_monitor.recordings.topics.namespaces import find_namespace
from surprise_monitor.recordings.topics.survey import TopicSurvey, survey
from surprise_monitor.streams import fields
from surprise_monitor.streams.unitree.stepper import USUAL_RATE

# Hz: 100, with room for jitter. A faster topic is a driver's, and is thinned.
FASTEST_POLICY = 110.0
JOINTS = "joint_states"
_CONTROLLER_STATE = "control_msgs/msg/JointTrajectoryControllerState"
_AT_REST = {"hold": True, "initial": {"x": 0, "y": 0, "z": 0}}
_JOINT_TERMS = {"joint_pos": "position", "joint_vel": "velocity", "joint_torque": "effort"}
_REFERENCE_TERMS = {
    "target": "positions",
    "target_vel": "velocities",
    "target_acc": "accelerations",
}
_REFERENCE_PERIODS = 4  # that it stays usable: Humble's controller publishes it unevenly
SLOWEST_LEAD = 0.2  # seconds between a topic's messages, if it is to set the steps
_ROUND_UP = 0.4  # under a half, so that jitter cannot tip 125 Hz from every 2nd to every 3rd
_UNIT_LENGTH = 0.9  # a shorter quaternion was never filled in
_LEAST_PRESENCE = 0.5  # of the time for which the joints are published
_SENSED = ("sensor_msgs/msg/Imu", "nav_msgs/msg/Odometry", JOINT_STATE, _CONTROLLER_STATE)
_WORTH_A_NOTE = (*_SENSED, "geometry_msgs/msg/WrenchStamped", "std_msgs/msg/Float64MultiArray")

Terms = dict[str, dict[str, Any]]
# Each usual topic: a pattern for its name, and the terms that each of its types gives.
Usual = tuple[str, dict[str, dict[str, str]]]
_IMU_TERMS = {
    "projected_gravity": "orientation",
    "base_ang_vel": "angular_velocity",
    "base_lin_acc": "linear_acceleration",
}
_IMU: Usual = ".*", {"sensor_msgs/msg/Imu": _IMU_TERMS}
_ODOMETRY: Usual = ".*", {"nav_msgs/msg/Odometry": {"base_lin_vel": "twist.twist.linear"}}
_TWIST: Usual = (
    "(.*/)?cmd_vel(_unstamped)?|.*_controller/reference(_unstamped)?",
    {
        "geometry_msgs/msg/Twist": {"command": "linear", "command_turn": "angular"},
        "geometry_msgs/msg/TwistStamped": {
            "command": "twist.linear",
            "command_turn": "twist.angular",
        },
    },
)
_COMMANDS: Usual = (
    r"(.*/)?(joint_)?(commands?|targets?|cmd)",
    {
        JOINT_STATE: {"target": "position", "target_vel": "velocity", "torque": "effort"},
        "std_msgs/msg/Float64MultiArray": {"target": "data"},
        "std_msgs/msg/Float32MultiArray": {"target": "data"},
    },
)


def step_rate(interval: float) -> float:
    """A fast topic gives every nth message, since uneven steps are harder to forecast."""
    if interval <= 0:
        return USUAL_RATE
    every = (
        1 if interval > 1 / FASTEST_POLICY else math.floor(1 / interval / USUAL_RATE + _ROUND_UP)
    )
    return float(f"{1 / (interval * every):.3g}")


def _has_numbers(example: Any, field: str) -> bool:
    values = fields.read(example, fields.parse_path(field))[1]
    return bool(len(values) and np.isfinite(values).all())


class UsualMap:
    """The map of the robot that publishes `joint_states` under `prefix`.

    Attributes:
        notes: What it leaves out that a user might expect in it.
    """

    def __init__(self, bag: Bag, options: ReadOptions, prefix: str) -> None:
        self._bag, self._options, self._prefix = bag, options, f"{prefix}/"
        self._types = {
            name.removeprefix(self._prefix): info.type_name
            for name, info in bag.topics.items()
            if info.count and name.startswith(self._prefix)
        }
        self.notes: list[str] = []
        self._interval = self._seconds = 0.0
        observation = self._joints()
        for usual in (_IMU, _ODOMETRY, _TWIST):
            observation |= self._terms(usual)
        action, led = self._references(), False
        if not action:
            action, led = self._commands()
        self.content: dict[str, Any] = {
            "rate": options.rate or step_rate(self._interval),
            "observation": observation,
        }
        if action:
            self.content["action"] = action
        if action and not led and "joint_pos" in observation:
            self.content["lead"] = JOINTS
        used = {term["topic"] for term in (*observation.values(), *action.values())}
        spare = [t for t, kind in self._types.items() if kind in _WORTH_A_NOTE and t not in used]
        if spare:
            self.notes.append(f"left out {listing(spare, 20)}: only a channel map can add them")

    def _survey(self, topic: str) -> TopicSurvey:
        name = self._prefix + topic
        return survey(self._bag, self._options, [name], whole=False)[name]

    def _joints(self) -> Terms:
        known = self._types[JOINTS] == JOINT_STATE
        publishers = publishers_of(self._bag, self._prefix + JOINTS) if known else []
        if not publishers:
            return {}
        main, terms = publishers[0], {}
        pace = main.pace
        self._interval, self._seconds = pace.held or pace.interval, main.count * pace.interval
        for name, field in _JOINT_TERMS.items():
            reasons = why_left_out(publishers, field)
            if not all(reasons.values()) or (not main.names and self._unnamed_has(field)):
                terms[name] = {"topic": JOINTS, "field": field}
            elif any(publisher.sizes.get(field) for publisher in publishers):
                self.notes += in_words(name, field, reasons)
        return terms

    def _unnamed_has(self, field: str) -> bool:
        example = self._survey(JOINTS).example
        return bool(example) and _has_numbers(example, field)

    def _terms(self, usual: Usual) -> Terms:
        pattern, types = usual
        fitting = (
            t for t, kind in self._types.items() if kind in types and re.fullmatch(pattern, t)
        )
        topic = min(fitting, key=len, default="")
        if not topic or not (found := self._survey(topic)).example:
            return {}
        terms, example = {}, found.example
        for name, field in types[found.type_name].items():
            term: dict[str, Any] = {"topic": topic, "field": field}
            values = fields.read(example, fields.parse_path(field))[1]
            if not np.isfinite(values).all():
                self.notes.append(f"left out {name}: {field} on {topic} is NaN")
            elif name == "projected_gravity":
                if example.orientation_covariance[0] >= 0 and math.hypot(*values) > _UNIT_LENGTH:
                    terms[name] = term | {"gravity": True}
            elif len(values):
                terms[name] = term | _AT_REST if name.startswith("command") else term
        if terms and not self._interval:
            self._interval = found.interval
        return terms

    def _is_present(self, found: TopicSurvey) -> bool:
        return found.count * found.interval >= _LEAST_PRESENCE * self._seconds

    def _commands(self) -> tuple[Terms, bool]:
        """Also say whether they set the steps. Those sent only now and then cannot."""
        if not (terms := self._terms(_COMMANDS)):
            return {}, False
        found = self._survey(terms[next(iter(terms))]["topic"])
        if 0 < found.interval <= SLOWEST_LEAD and self._is_present(found):
            self._interval = found.held or found.interval
            return terms, True
        return {name: term | {"hold": True} for name, term in terms.items()}, False

    def _references(self) -> Terms:
        """Take the targets of each running trajectory controller, once for each joint."""
        topics = [topic for topic, kind in self._types.items() if kind == _CONTROLLER_STATE]
        terms: Terms = {}
        taken: set[str] = set()
        # Humble also publishes the same on `state`, where older versions call it `desired`.
        for topic in sorted(topics, key=lambda name: name.endswith("/state")):
            found = self._survey(topic)
            if found.problem:
                self.notes.append(f"left out {topic}: {found.problem}")
            if not (found.example and self._is_present(found)):
                continue
            joints = list(found.example.joint_names)
            points = [p for p in ("reference", "desired") if hasattr(found.example, p)]
            point = next((p for p in points if _has_numbers(found.example, f"{p}.positions")), "")
            if not point or not taken.isdisjoint(joints):
                continue
            number = len({term["topic"] for term in terms.values()}) + 1
            age = float(f"{_REFERENCE_PERIODS * max(found.interval, 1 / USUAL_RATE):.2g}")
            taken.update(joints)
            for name, field in _REFERENCE_TERMS.items():
                term = {"topic": topic, "field": f"{point}.{field}", "names": joints}
                terms[f"{name}_{number}" if number > 1 else name] = term | {"max_age": age}
        return terms


def usual_map(bag: Bag, options: ReadOptions) -> UsualMap | None:
    prefix = find_namespace(bag, JOINTS, options.namespace)
    usual = None if prefix is None else UsualMap(bag, options, prefix)
    return usual if usual and usual.content["observation"] else None
