"""Read graph.yaml, the one description of what the demo and the launch files run."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from surprise_monitor.errors import InputError
from surprise_monitor.files import read_yaml
from surprise_monitor.sim.robot_description import read_robot
from surprise_monitor.sim.servo_robot import load_servo_robot


class Process(NamedTuple):
    name: str
    parameters: dict[str, Any]
    environment: dict[str, str]


def processes(graph: str, arguments: Mapping[str, Any]) -> dict[str, Process]:
    """Return each executable's process. An argument of None is left unset."""
    given = {name: value for name, value in arguments.items() if value is not None}
    if graph == "sim":
        robot = read_robot(given["robot"])
        if "model" not in given and not robot.monitor:
            raise InputError(f"{robot.name} has no `monitor` in its description; give a model")
        given = {"model": str(robot.monitor), "push_size": robot.push, **given}
    if graph == "gait":
        own = (
            load_servo_robot(given["robot"]).monitor_for(given.get("learner", ""))
            if given["sim"]
            else None
        )
        given = ({"model": str(own)} if own else {}) | given
        given |= {"arena_radius": 1e9} if given["sim"] else {}
        if not given["monitor"]:
            given.pop("model", None)
        elif "model" not in given:
            raise InputError("give model:=MODEL.npz, or monitor:=false to learn without one")
    if graph == "hardware" and not ("model" in given or given.get("record")):
        raise InputError("give model:=MODEL.npz to monitor, or record:=FOLDER to gather data")

    def filled(names: dict[str, str]) -> dict[str, Any]:
        return {name: given[key] for name, key in names.items() if key in given}

    nodes = read_yaml(Path(__file__).with_suffix(".yaml"), "process list")[graph]
    return {
        executable: Process(
            node["name"],
            filled(node["parameters"]) | node.get("fixed", {}),
            filled(node.get("environment", {})),
        )
        for executable, node in nodes.items()
        if "when" not in node or given.get(node["when"])
    }
