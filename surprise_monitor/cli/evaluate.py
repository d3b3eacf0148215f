"""Measure detection of simulated faults, and false alarms on fresh nominal runs."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from surprise_monitor.cli import options

MOST_ISAAC_ENVS = 1024


def add_arguments(parser: ArgumentParser) -> None:
    options.add_robot(parser)
    options.add_task(parser)
    parser.add_argument("--model", type=Path, help="the robot's own by default")
    parser.add_argument(
        "--fault", nargs="+", action="extend", metavar="NAME", help="names, subtle or all (default)"
    )
    parser.add_argument(
        "--episodes", type=options.ranged(int, 1, 10_000), default=48, help="per fault"
    )
    parser.add_argument("--severity", type=float, help="1 is full size; 0.3 to 1 by default")
    parser.add_argument("--target", help="a joint's name, or x, y or z; random by default")
    parser.add_argument(
        "--hours", type=options.ranged(float, 0.01, 1000), default=1.0, help="of nominal running"
    )
    options.add_sensitivity(parser)
    options.add_day(parser)
    options.add_seed(parser)
    options.add_jobs(parser)
    options.add_output(parser, "DIR")


def run(args: Namespace) -> None:
    from surprise_monitor.analysis.evaluation_report import write_evaluation
    from surprise_monitor.detector.model import Model
    from surprise_monitor.errors import InputError
    from surprise_monitor.rollouts.faults import Fault, kinds_named
    from surprise_monitor.workflows.evaluation import applicable, evaluate, example_clip

    names = args.fault or ["all"]
    faults = [Fault(kind, args.severity, args.target) for kind in kinds_named(names)]
    with options.simulator(args, min(args.episodes, MOST_ISAAC_ENVS)) as robot:
        if not (path := args.model or getattr(robot, "monitor", None)):
            raise InputError(f"{robot.name} has no `monitor` of its own; give --model")
        model = Model.load(path).at(options.sensitivity(args))
        if args.task and (possible := applicable(robot, faults, names)) != faults:
            print(
                "left out, since this task cannot have them:",
                *(f.kind for f in faults if f not in possible),
            )
            faults = possible
        args.output.mkdir(parents=True, exist_ok=True)
        sizes = args.episodes, args.hours, args.seed
        trials, nominal = evaluate(robot, model, faults, *sizes, options.workers(args), args.day)
        example_clip(robot, model, faults[0], args.seed).save(args.output)
        print(write_evaluation(trials, nominal, model.threshold.false_alarms_per_hour, args.output))
