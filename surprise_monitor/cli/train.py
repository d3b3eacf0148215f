"""Learn normal motion from recordings, and write a model."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from surprise_monitor.cli import options
from surprise_monitor.detector.roles import CHOICES as ROLES


def _role(text: str) -> str:
    if text.lower() not in ROLES:
        raise ValueError(f"the role must be one of {', '.join(ROLES)}")
    return text.lower()


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser, "nominal data")
    options.add_output(parser, "MODEL.npz")
    parser.add_argument("--method", choices=("default", "paper"), default="default")
    parser.add_argument("--epochs", type=options.ranged(int, 1), help="the method's own by default")
    parser.add_argument(
        "--memory",
        type=options.ranged(float, 0.01),
        default=4.0,
        metavar="GB",
        help="past this, it samples the data",
    )
    parser.add_argument("--no-actions", action="store_true", help="ignore the data's actions")
    parser.add_argument(
        "--role",
        type=options.assignment(_role),
        action="append",
        default=[],
        metavar="CHANNEL=ROLE",
        help=f"{', '.join(ROLES)}; the channel may hold * and ?",
    )
    options.add_limits(parser)
    options.add_sensitivity(parser)
    options.add_seed(parser)


def run(args: Namespace) -> None:
    from surprise_monitor.analysis.description import describe_training
    from surprise_monitor.analysis.figures import plot_learning_curves
    from surprise_monitor.recordings.open import open_recordings

    options.check_output(args.output, [*args.data, args.map])
    sensitivity = options.sensitivity(args)
    reading = replace(options.read_options(args), actions=not args.no_actions)
    recordings = open_recordings(args.data, reading)

    from surprise_monitor.training.train import TrainingOptions, train

    settings = TrainingOptions(args.method, args.seed, args.epochs, sensitivity, args.memory)
    model = train(recordings, replace(settings, roles=dict(args.role), limits=dict(args.limit)))
    model.save(args.output)
    curves = args.output.with_suffix(".curves.png")
    plot_learning_curves(model.training["curves"], curves)
    print(
        *describe_training(model), f"model: {args.output}", f"learning curves: {curves}", sep="\n"
    )
