"""Measure detection and false alarms: in a simulator, or on recordings with faults edited in."""

from __future__ import annotations

import math
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from surprise_monitor.cli import options
from surprise_monitor.errors import InputError

if TYPE_CHECKING:
    from surprise_monitor.rollouts.faults import Fault

MOST_ISAAC_ENVS = 1024  # more episodes take several rounds, which bounds the GPU's memory
SIMULATED_HOURS = 1.0  # about the least in which a false alarm is expected


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser, "nominal data, in place of a simulator", "*")
    options.add_robot(parser)
    parser.set_defaults(robot=None)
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
        "--hours",
        type=options.ranged(float, 0.01, 1000),
        help=f"of nominal running: {SIMULATED_HOURS:g} by default, or all of the recordings",
    )
    options.add_sensitivity(parser)
    options.add_day(parser)
    options.add_seed(parser)
    options.add_jobs(parser)
    options.add_output(parser, "DIR")


def run(args: Namespace) -> None:
    from surprise_monitor.rollouts.faults import CATALOGUE, Fault, kinds_named

    # In `--fault weak_motor day2.npz`, argparse takes the file for one more name.
    files = [
        n for n in args.fault or [] if Path(n).exists() and kinds_named([n])[0] not in CATALOGUE
    ]
    names = [name for name in args.fault or [] if name not in files] or ["all"]
    args.data += map(Path, files)
    faults = [Fault(kind, args.severity, args.target) for kind in kinds_named(names)]
    (_on_recordings if args.data else _simulated)(args, faults, names)


def _on_recordings(args: Namespace, faults: list[Fault], names: list[str]) -> None:
    from surprise_monitor.detector.model import Model
    from surprise_monitor.experiments.evaluation.recorded import Request, evaluate_recordings
    from surprise_monitor.experiments.evaluation.report import FILES, write_evaluation
    from surprise_monitor.recordings.open import open_for

    if args.robot or args.task or args.day is not None:
        raise InputError("give recordings, or a simulator's --robot, --task or --day, but not both")
    if not args.model:
        raise InputError("recordings need the --model that is to be evaluated on them")
    for name in FILES:
        options.check_output(args.output / name, [args.model, *args.data, args.map])
    model = Model.load(args.model).at(options.sensitivity(args))
    request = Request(faults, names, args.episodes, args.hours or math.inf, args.seed)
    found, clip = evaluate_recordings(
        model, open_for(model, args.data, options.read_options(args)), request
    )
    if clip:
        clip.save(args.output)
    print(write_evaluation(found, model.threshold.false_alarms_per_hour, args.output))


def _simulated(args: Namespace, faults: list[Fault], names: list[str]) -> None:
    from surprise_monitor.detector.model import Model
    from surprise_monitor.experiments.evaluation.metrics import false_alarms
    from surprise_monitor.experiments.evaluation.report import Evaluation, write_evaluation
    from surprise_monitor.experiments.evaluation.simulated import applicable, evaluate, example_clip

    args.robot = args.robot or "go2"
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
        sizes = args.episodes, args.hours or SIMULATED_HOURS, args.seed
        trials, nominal = evaluate(robot, model, faults, *sizes, options.workers(args), args.day)
        example_clip(robot, model, faults[0], args.seed).save(args.output)
        found = Evaluation(trials, nominal, false_alarms(nominal))
        print(write_evaluation(found, model.threshold.false_alarms_per_hour, args.output))
