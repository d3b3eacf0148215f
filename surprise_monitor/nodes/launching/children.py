"""Start nodes as child processes on this machine only, and be sure that they end."""

from __future__ import annotations

import ctypes
import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from surprise_monitor.nodes.shared.distros import endangered_distro

STOP_SECONDS = 20.0  # a kill would cost the bag its index, so a busy machine gets time
SPARE_DOMAIN = "93"  # an unlikely choice, among the 0 to 101 that are safe on Linux
_PR_SET_PDEATHSIG = 1


def stay_local() -> None:
    """Keep this process and its children off the network. Call it before `rclpy.init`."""
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ.pop("ROS_STATIC_PEERS", None)
    os.environ.pop("ROS_DISCOVERY_SERVER", None)
    if os.getenv("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    if endangered_distro():  # its nodes on this machine must not hear ours
        os.environ["ROS_DOMAIN_ID"] = SPARE_DOMAIN
        os.environ.pop("ROS_DISTRO", None)


def _end_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


class Child:
    """A node in a process of its own, which also ends if its parent is killed."""

    def __init__(
        self, executable: str, parameters: Mapping[str, Any], log: Path, namespace: str = "/"
    ) -> None:
        self.executable, self.log = executable, log
        command = [sys.executable, "-m", "surprise_monitor.nodes.main", executable, "--ros-args"]
        command += ["-r", f"__ns:={namespace}"]
        for name, value in parameters.items():
            command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                preexec_fn=_end_with_parent,
            )

    def stop(self) -> int:
        # Not SIGINT: a shell's background job inherits that signal as ignored.
        self.process.terminate()
        try:
            return self.process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()
