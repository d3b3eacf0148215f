"""Push a simulated robot, and watch the alarm ring over ROS 2."""

from __future__ import annotations

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from surprise_monitor.cli import options

SECONDS, DASHBOARD_SECONDS = 18.0, 300.0  # two pushes; time to open the page and try it


def add_arguments(parser: ArgumentParser) -> None:
    options.add_robot(parser)
    parser.add_argument("--model", help="the robot's own by default")
    parser.add_argument(
        "--seconds",
        type=options.ranged(float, 1, 3600),
        help=f"{SECONDS:g} by default, or {DASHBOARD_SECONDS:g} with --dashboard",
    )
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="by default under runs/")
    parser.add_argument("--view", action="store_true", help="show the robot in a window")
    parser.add_argument("--dashboard", action="store_true", help="serve the live page")
    parser.add_argument(
        "--port", type=options.ranged(int, 0, 65535), help="the dashboard's; 0 takes any free one"
    )
    options.add_seed(parser)


def run(args: Namespace) -> None:
    from surprise_monitor.analysis.figures import plot_run
    from surprise_monitor.nodes.launching.demo import run_demo

    folder = args.output or Path("runs") / time.strftime("demo-%Y%m%d-%H%M%S")
    bag = folder / "bag"
    if bag.exists():
        bag = folder / time.strftime("bag-%Y%m%d-%H%M%S")
    print(
        "Starting the simulator, push, monitor and recorder nodes. Ctrl-C stops them.", flush=True
    )
    arguments = {name: getattr(args, name) for name in ("robot", "model", "view", "seed")}
    arguments |= {"record_to": str(bag), "black_box_dir": str(folder / "black_box")}
    arguments |= {"dashboard": args.dashboard, "dashboard_port": args.port}
    seconds = args.seconds or (DASHBOARD_SECONDS if args.dashboard else SECONDS)
    console = run_demo(arguments, seconds, folder / "logs")
    if console.series["surprise"]:
        plot_run(console.series, console.anomalies, folder / "surprise.png")
        print(f"\nalarms: {len(console.anomalies)}\nplot: {folder / 'surprise.png'}\nbag: {bag}")
