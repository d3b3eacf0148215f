"""Repeat the surprise paper for a robot, and write its tables and figures. It resumes."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from surprise_monitor.cli import options

_SIZES = {
    "envs": (int, 1, 64, "that are collected from"),
    "steps": (int, 2, 10_000, "that are collected"),
    "epochs": (int, 1, 100, "at most"),
    "pushed": (int, 1, 128, "environments"),
    "episodes": (int, 1, 32, "of each other fault"),
    "hours": (float, 0.01, 2.0, "of nominal running, for false alarms"),
}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_robot(parser)
    for name, (kind, least, default, meaning) in _SIZES.items():
        parser.add_argument(
            f"--{name}", type=options.ranged(kind, least), default=default, help=meaning
        )
    options.add_seed(parser)
    options.add_jobs(parser)
    options.add_output(parser, "DIR")


def run(args: Namespace) -> None:
    import json

    from surprise_monitor.experiments.paper.stages import Experiment, Sizes
    from surprise_monitor.experiments.paper.tables import paper_report
    from surprise_monitor.files import write_text
    from surprise_monitor.sim.robot import load_robot

    sizes = Sizes(**{name: getattr(args, name) for name in _SIZES}, seed=args.seed)
    results = Experiment(load_robot(args.robot), sizes, args.output, options.workers(args)).run()
    write_text(args.output / "results.json", json.dumps(results, indent=1))
    write_text(args.output / "summary.md", report := paper_report(results))
    print(report)
