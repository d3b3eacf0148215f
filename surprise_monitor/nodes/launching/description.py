"""Build a launch description from graph.yaml."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown, TimerAction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from surprise_monitor.errors import InputError, choose
from surprise_monitor.nodes.launching.graph import processes
from surprise_monitor.streams.names import absolute

PACKAGE = "surprise_monitor"
# An empty default leaves the setting to the parameter file.
ARGUMENTS = {
    "model": ("", "The model file. In simulation, the robot's own by default."),
    "map": ("", "A channel map, in place of the model's."),
    "latch": ("", "true: hold an anomaly until surprise_monitor/reset."),
    "use_sim_time": ("", "true: time messages without stamps by /clock."),
    "robot": ("go2", "A built-in robot or a YAML file; on hardware, the Unitree robot's type."),
    "interface": ("", "The network interface that leads to the robot."),
    "domain": ("", "The robot's DDS domain; 0 by default."),
    "rate": ("", "The policy's rate in Hz, when there is no model to give it; 50 by default."),
    "bag": ("", "The bag to play."),
    "bag_namespace": ("", "Which robot to play, if the bag holds several."),
    "speed": ("", "Times real time."),
    "sim": ("true", "false: command the robot behind your own driver."),
    "start": ("false", "true: start moving at once, without a call to gait/start."),
    "learner": ("", "bayes by default."),
    "trials": ("", "120 by default."),
    "output": ("", "The folder of the trial log. A run goes on from what is there."),
    "monitor": ("true", "false: learn with no monitor."),
    "relearn": ("", "true: after damage, recalibrate and go on."),
    "go_ahead": ("", "true: wait for gait/start between trials."),
    "robots": ("", "A fleet's namespaces, with commas between."),
    "models": ("", "Their models, with commas between, if they do not share `model`."),
    "task": ("", "An Isaac Lab task's id."),
    "policy": ("", "An RSL-RL checkpoint, or an exported policy.pt."),
    "python": ("", "Isaac Lab's Python, if it is not the one that ROS uses."),
    "seed": ("", "The seed of the commands, the noise and the pushes."),
    "push": ("true", "Whether to start a push node. On hardware it counts down for a person."),
    "push_size": ("", "In m/s. The robot's own by default."),
    "view": ("", "true: show the robot in a window."),
    "namespace": ("", "The robot's namespace."),
    "record": ("false", "true, or the folder of a new rosbag."),
    "plot": ("false", "true or rqt for rqt_plot; plotjuggler for PlotJuggler."),
    "dashboard": ("false", "true: serve the live page, and print its link."),
    "dashboard_host": ("", "127.0.0.1 by default. 0.0.0.0 lets other devices in, with a token."),
    "dashboard_port": ("", "8750 by default; 0 takes any free one."),
    "params": ("", "A parameter file, read after the package's own."),
}
_SWITCHES = {"true": True, "false": False}
_FLAGS = (
    *("latch", "use_sim_time", "push", "view", "dashboard"),
    *("sim", "start", "monitor", "relearn", "go_ahead"),
)
_COMMON = ("namespace", "record", "plot", "dashboard", "dashboard_host", "dashboard_port", "params")
# The monitor outlives these, but nothing should run on without the monitor.
_ONLOOKERS = ("recorder", "dashboard")
_TYPES: dict[str, Any] = {
    "seed": int,
    "domain": int,
    "trials": int,
    "dashboard_port": int,
    "push_size": float,
    "rate": float,
    "speed": float,
}


def describe(graph: str, names: tuple[str, ...], **defaults: str) -> LaunchDescription:
    names = (*names, *_COMMON)
    declared = [
        DeclareLaunchArgument(
            name,
            default_value=defaults.get(name, ARGUMENTS[name][0]),
            description=ARGUMENTS[name][1],
        )
        for name in names
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_nodes, args=[graph, names])])


def _typed(name: str, text: str) -> Any:
    if not text:
        return None
    if name in ("robots", "models"):
        return [part.strip() for part in text.split(",")]
    if name in _FLAGS:
        return choose(f"value of {name}", text.lower(), _SWITCHES)
    try:
        return _TYPES.get(name, str)(text)
    except ValueError:
        raise InputError(f"{name} must be a number, found {text!r}") from None


def _nodes(context: LaunchContext, graph: str, names: tuple[str, ...]) -> list[Any]:
    arguments = {name: _typed(name, context.launch_configurations[name]) for name in names}
    record = arguments["record"] or "false"
    arguments["record"] = _SWITCHES.get(record.lower(), True)
    arguments["record_to"] = None if record.lower() in _SWITCHES else record
    config = Path(get_package_share_directory(PACKAGE)) / "config"
    files = [str(config / f"{name}.yaml") for name in dict.fromkeys(("monitor", graph))]
    files = [file for file in files if Path(file).exists()]
    if arguments["params"]:
        if not Path(arguments["params"]).is_file():
            raise InputError(f"parameter file {arguments['params']} does not exist")
        files.append(arguments["params"])
    namespace = arguments["namespace"] or ""
    nodes = [
        Node(
            package=PACKAGE,
            executable=executable,
            name=name,
            namespace=namespace,
            output="screen",
            additional_env=environment,
            parameters=[
                *files,
                {
                    key: ParameterValue(
                        value, value_type=list[str] if isinstance(value, list) else type(value)
                    )
                    for key, value in values.items()
                },
            ],
            on_exit=None if name in _ONLOOKERS else Shutdown(reason=f"{name} ended"),
        )
        for executable, (name, values, environment) in processes(graph, arguments).items()
    ]
    return nodes + _plotter((arguments["plot"] or "false").lower(), namespace, config)


def _plotter(plot: str, namespace: str, config: Path) -> list[Any]:
    tools = {"false": None, "true": "rqt_plot", "rqt": "rqt_plot", "plotjuggler": "plotjuggler"}
    if not (tool := choose("value of plot", plot, tools)):
        return []
    curves = (config / "rqt_plot.topics").read_text().split()
    arguments = {
        "rqt_plot": [f"{absolute(namespace)}/{curve}" for curve in curves],
        "plotjuggler": ["--layout", str(config / "plotjuggler.xml")],
    }
    # rqt_plot drops a curve whose topic does not exist when it starts.
    plotter = Node(package=tool, executable=tool, arguments=arguments[tool])
    return [TimerAction(period=3.0, actions=[plotter])]
