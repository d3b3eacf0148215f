"""Keep the `ros` extra's wheels away from an older ROS.

The discovery message changed after Humble. A Humble node that hears the newer one may take all of
its machine's memory (ros2/rmw_fastrtps#733 and #797).
"""

from __future__ import annotations

import os
from importlib.metadata import PackageNotFoundError, distribution
from importlib.util import find_spec
from pathlib import Path

from surprise_monitor.errors import InputError

OLDER = ("foxy", "galactic", "humble")
INSTALLS = Path("/opt/ros")


def runs_on_wheels() -> bool:
    try:
        from_wheel = distribution("ros-rclpy").locate_file("rclpy/__init__.py")
    except PackageNotFoundError:
        return False
    spec = find_spec("rclpy")
    return spec is not None and spec.origin == str(from_wheel)


def endangered_distro() -> str:
    """Name an older ROS that would hear this process's wheels, if there is one.

    A shell that has sourced it is in its domain. Any other is taken to be, unless it names one.
    """
    near = [name for name in OLDER if name == os.getenv("ROS_DISTRO")]
    if os.getenv("ROS_DOMAIN_ID", "0") in ("", "0"):
        near += [name for name in OLDER if (INSTALLS / name).is_dir()]
    return near[0].title() if near and runs_on_wheels() else ""


def refuse_mixed_distros() -> None:
    if name := endangered_distro():
        raise InputError(
            f"this Python's rclpy is from the `ros` extra, which is newer than ROS 2 {name} and "
            f"can make its nodes run out of memory. Use {name}'s own rclpy, as docs/isaac.md "
            f"shows, or a shell with no ROS sourced and a ROS_DOMAIN_ID that {name} does not use"
        )
