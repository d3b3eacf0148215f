"""Read graph.yaml, the one description of what the demo and the launch files run."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from surprise_monitor.errors import InputError
from surprise_monitor.files import read_yaml
from surprise_monitor.sim.robot import load_robot


def processes(graph: str, arguments: Mapping[str, Any]) -> dict[str, tuple[str, dict[str, Any]]]:
    """Return each executable's node name and parameters. An argument of None is left unset."""
    given = {name: value for name, value in arguments.items() if value is not None}
    if "robot" in given:
        robot = load_robot(given["robot"])
        if "model" not in given and not robot.monitor:
            raise InputError(f"{robot.name} has no `monitor` in its description; give a model")
        given = {"model": str(robot.monitor), "push_size": robot.push, **given}
    nodes = read_yaml(Path(__file__).with_suffix(".yaml"), "process list")[graph]
    return {
        executable: (
            node["name"],
            {name: given[key] for name, key in node["parameters"].items() if key in given},
        )
        for executable, node in nodes.items()
        if "when" not in node or given.get(node["when"])
    }
