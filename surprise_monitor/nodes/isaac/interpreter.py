"""Hand `isaac_bridge` over to Isaac Lab's own Python, when it was started from a system ROS."""

from __future__ import annotations

import os
import shutil
import sys

from surprise_monitor.errors import InputError

VARIABLE = "ISAACLAB_PYTHON"
_SEARCH_PATHS = ("PYTHONPATH", "LD_LIBRARY_PATH", "AMENT_PREFIX_PATH", "CMAKE_PREFIX_PATH")
# The wheels bring Fast DDS alone, and set their library path only if the second is not set.
_OF_THIS_ROS = ("RMW_IMPLEMENTATION", "_ROS_WHEELS_BOOTSTRAP_COMPLETE")


def without_ros(environment: dict[str, str]) -> dict[str, str]:
    """A system ROS is built for another Python, so its folders must not be searched."""
    prefixes = tuple(filter(None, environment.get("AMENT_PREFIX_PATH", "").split(os.pathsep)))
    kept = {name: value for name, value in environment.items() if name not in _SEARCH_PATHS}
    for name in environment.keys() & set(_SEARCH_PATHS):
        folders = [f for f in environment[name].split(os.pathsep) if not f.startswith(prefixes)]
        kept |= {name: os.pathsep.join(folders)} if any(folders) else {}
    return {name: value for name, value in kept.items() if name not in _OF_THIS_ROS}


def hand_over() -> None:
    """Replace this process, if `ISAACLAB_PYTHON` names a Python."""
    if not (wanted := os.environ.pop(VARIABLE, "")):
        return
    if not (python := shutil.which(wanted)):
        raise InputError(f"{wanted} is not a program; give the path of Isaac Lab's Python")
    command = [python, "-m", "surprise_monitor.nodes.main", "isaac_bridge", *sys.argv[1:]]
    os.execve(python, command, without_ros(dict(os.environ)))
