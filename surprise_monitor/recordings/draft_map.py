"""A channel map for the topics that most ROS robots have, and a draft for all the others."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np
import yaml

from surprise_monitor.recordings.bags.bag import Bag
from surprise_monitor.recordings.namespaces import find_namespace
from surprise_monitor.recordings.reading import Reading
from surprise_monitor.recordings.survey import TopicSurvey, survey
from surprise_monitor.streams import fields
from surprise_monitor.streams.unitree.stepper import USUAL_RATE

FASTEST_POLICY = 110.0
JOINT_STATE = "sensor_msgs/msg/JointState"
_AT_REST = {"hold": True, "initial": {"x": 0, "y": 0, "z": 0}}
_JOINT_TERMS = {"joint_pos": "position", "joint_vel": "velocity", "joint_torque": "effort"}
_COMMANDS = r"(.*/)?(joint_)?(commands?|targets?|cmd)"
# Each usual topic: its role, a pattern for its name, and the terms that each of its types gives.
_USUAL: list[tuple[str, str, dict[str, dict[str, str]]]] = [
    ("observation", "joint_states", {JOINT_STATE: _JOINT_TERMS}),
    (
        "observation",
        ".*",
        {
            "sensor_msgs/msg/Imu": {
                "projected_gravity": "orientation",
                "base_ang_vel": "angular_velocity",
                "base_lin_acc": "linear_acceleration",
            }
        },
    ),
    ("observation", ".*", {"nav_msgs/msg/Odometry": {"base_lin_vel": "twist.twist.linear"}}),
    (
        "observation",
        "(.*/)?cmd_vel",
        {
            "geometry_msgs/msg/Twist": {"command": "linear", "command_turn": "angular"},
            "geometry_msgs/msg/TwistStamped": {
                "command": "twist.linear",
                "command_turn": "twist.angular",
            },
        },
    ),
    (
        "action",
        _COMMANDS,
        {
            JOINT_STATE: {"target": "position", "target_vel": "velocity", "torque": "effort"},
            "std_msgs/msg/Float64MultiArray": {"target": "data"},
            "std_msgs/msg/Float32MultiArray": {"target": "data"},
        },
    ),
]


def _term(name: str, topic: str, field: str, found: TopicSurvey) -> dict[str, Any] | None:
    values = fields.read(found.example, fields.parse_path(field))[1]
    if not (len(values) and np.isfinite(values).all()):
        return None
    term: dict[str, Any] = {"topic": topic, "field": field}
    if name == "projected_gravity":
        known = found.example.orientation_covariance[0] >= 0 and math.hypot(*values) > 0.9
        return term | {"gravity": True} if known else None
    return term | _AT_REST if name.startswith("command") else term


def usual_map(bag: Bag, reading: Reading) -> dict[str, Any] | None:
    """Return a map of the robot that publishes `joint_states`, if the bag has one."""
    prefix = find_namespace(bag, "joint_states", reading.namespace)
    if prefix is None:
        return None
    own = [
        name for name, info in bag.topics.items() if info.count and name.startswith(prefix + "/")
    ]
    chosen = []
    for role, pattern, types in _USUAL:
        matches = (n for n in own if re.fullmatch(pattern, n[len(prefix) + 1 :]))
        if name := min(
            (n for n in matches if bag.topics[n].type_name in types), key=len, default=""
        ):
            chosen.append((role, name, types[bag.topics[name].type_name]))
    found = survey(bag, reading, [name for _, name, _ in chosen], whole=False)
    content: dict[str, Any] = {"rate": 0.0}
    for role, name, terms in chosen:
        for term, field in terms.items():
            topic = name[len(prefix) + 1 :]
            if found[name].example and (entry := _term(term, topic, field, found[name])):
                content.setdefault(role, {})[term] = entry
                if role == "action" or not content["rate"]:
                    content["rate"] = reading.rate or _rate(found[name].interval)
    return content if "observation" in content else None


def _rate(interval: float) -> float:
    slow = interval > 1 / FASTEST_POLICY
    return float(f"{1 / interval:.3g}") if slow else USUAL_RATE


def draft_text(content: dict[str, Any] | None, topics: dict[str, TopicSurvey]) -> str:
    """Return a map to edit. With no usual topics, it takes every steady topic that has numbers."""
    spare = {
        re.sub(r"\W+", "_", f"{name}_{field}").strip("_"): {"topic": name, "field": field}
        for name, found in topics.items()
        for field in found.fields
    }
    if content is None:
        steady = {n for n, found in topics.items() if found.fields and 0 < found.interval < 0.2}
        terms = {name: term for name, term in spare.items() if term["topic"] in steady}
        slowest = max((topics[name].interval for name in steady), default=0.0)
        content = {"rate": _rate(slowest), "observation": terms}
    used = [term for role in ("observation", "action") for term in content.get(role, {}).values()]

    def line(name: str, term: dict[str, Any]) -> str:
        return (
            f"{name}: "
            + yaml.safe_dump(term, default_flow_style=True, sort_keys=False, width=math.inf).strip()
        )

    lines = [f"rate: {content['rate']:g}  # steps per second: best, the controller's own"]
    for role in ("observation", "action"):
        lines += [f"{role}:", *(f"  {line(*item)}" for item in content.get(role, {}).items())]
    others = [
        f"  # {line(name, term)}"
        for name, term in spare.items()
        if not any(term["topic"].endswith(u["topic"]) and term["field"] == u["field"] for u in used)
    ]
    return "\n".join(
        [*lines, *["# Other fields, to move under either role:"] * bool(others), *others, ""]
    )
