"""Adapt a model to a few minutes of a new robot, floor or payload."""

from __future__ import annotations

import math
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from surprise_monitor.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path)
    options.add_data(parser, "nominal data, or none to only move the level", "*")
    parser.add_argument(
        "--normal",
        type=Path,
        action="append",
        default=[],
        metavar="INCIDENT",
        help="a recording that rang but was normal; it will not ring again",
    )
    parser.add_argument(
        "--force", action="store_true", help="go on though a part looks faulty, or the level rises"
    )
    options.add_limits(parser)
    options.add_output(parser, "NEW.npz")
    options.add_sensitivity(parser)
    options.add_seed(parser)


def run(args: Namespace) -> None:
    from surprise_monitor.analysis.description import describe_training
    from surprise_monitor.detector.model import Model
    from surprise_monitor.recordings.open import open_for
    from surprise_monitor.training.adaptation import adapt

    options.check_output(args.output, [args.model, *args.data, *args.normal, args.map])
    model, reading = Model.load(args.model), options.read_options(args)
    data = list(open_for(model, args.data, reading))
    normal = list(open_for(model, args.normal, replace(reading, start=0, end=math.inf)))
    adapted = adapt(
        model, data, normal, options.sensitivity(args), args.seed, args.force, dict(args.limit)
    )
    adapted.save(args.output)
    print(*describe_training(adapted), f"model: {args.output}", sep="\n")
