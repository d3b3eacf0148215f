"""Turn the failures that a user can fix into one line and exit status 2."""

from __future__ import annotations

import signal
import sys
from collections.abc import Callable

from surprise_monitor.errors import InputError

EXTRAS = {
    "train": ("torch",),
    "sim": ("mujoco",),
    "policy": ("rsl_rl", "tensordict"),
    "ros": ("rclpy", "std_msgs", "std_srvs", "sensor_msgs", "geometry_msgs", "diagnostic_msgs"),
    "gait": ("sklearn", "neat"),
    "export": ("onnx",),
    "video": ("av",),
    "cluster": ("ray",),
    "unitree": ("cyclonedds",),
    "dashboard": ("aiohttp", "psutil"),
    "report": (
        "matplotlib",
        "rosbags",
        "tqdm",
        "joblib",
        "scipy",
        "mcap",
        "lz4",
        "zstandard",
        "dateutil",
        "threadpoolctl",
        "pyarrow",
        "plotly",
    ),
}
_NEEDS = {
    **dict.fromkeys(("demo", "collect", "evaluate", "policy", "sim_node"), "sim"),
    **dict.fromkeys(("gait", "gait_node"), "gait"),
    "video": "video",
    "paper": "sim,train",
}
_NOT_ON_PYPI = {
    "unitree_sdk2py": "install Unitree's SDK, as docs/unitree.md shows",
    "isaaclab": "run this in Isaac Lab's own Python, as docs/isaac.md shows",
}


def install_line(module: str, command: str) -> str | None:
    if module in _NOT_ON_PYPI:
        return f"{module} is not installed; {_NOT_ON_PYPI[module]}"
    extra = next((extra for extra, modules in EXTRAS.items() if module in modules), None)
    if extra is None:
        return None
    if extra in ("report", "sim"):  # larger extras include these, and the command may need one
        extra = _NEEDS.get(command, extra)
    first = "source your ROS 2 install or, with none, " if extra == "ros" else ""
    return f"{module} is not installed; {first}run `pip install '.[{extra}]'` in the checkout"


def run_reporting(program: str, main: Callable[[], int | None], command: str = "") -> int:
    try:
        return main() or 0
    except ModuleNotFoundError as error:
        if not (message := install_line((error.name or "").partition(".")[0], command or program)):
            raise
    except (InputError, OSError) as error:
        message = str(error)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT  # as a shell reports it
    print(f"{program}: error: {message}", file=sys.stderr)
    return 2
