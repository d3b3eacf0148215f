"""The executables. Each imports its node late, so that a missing extra gives its install line."""

from __future__ import annotations

import importlib
import sys
from functools import partial

from surprise_monitor.failures import run_reporting
from surprise_monitor.nodes.isaac.interpreter import hand_over
from surprise_monitor.nodes.shared.distros import refuse_mixed_distros
from surprise_monitor.threads import calm_threads

_FOLDERS = {  # the executables that have more than one file
    "monitor_node": "monitor.node",
    "sim_node": "sim.node",
    "push_node": "push.node",
    "isaac_bridge": "isaac.bridge",
}


def run_node(executable: str) -> int:
    calm_threads()

    def main() -> None:
        if executable == "isaac_bridge":
            hand_over()
        refuse_mixed_distros()
        from surprise_monitor.nodes.shared.shell import spin

        module = importlib.import_module(
            f"surprise_monitor.nodes.{_FOLDERS.get(executable, executable)}"
        )
        spin(getattr(module, executable.title().replace("_", "")))

    return run_reporting(executable, main)


monitor_node = partial(run_node, "monitor_node")
sim_node = partial(run_node, "sim_node")
push_node = partial(run_node, "push_node")
record_node = partial(run_node, "record_node")
unitree_bridge = partial(run_node, "unitree_bridge")
isaac_bridge = partial(run_node, "isaac_bridge")
replay_node = partial(run_node, "replay_node")
gait_node = partial(run_node, "gait_node")
dashboard_node = partial(run_node, "dashboard_node")

if __name__ == "__main__":
    sys.exit(run_node(sys.argv.pop(1)))
