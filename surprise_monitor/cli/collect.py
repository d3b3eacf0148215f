"""Record a simulated robot to an npz file."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from surprise_monitor.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_robot(parser)
    options.add_task(parser)
    parser.add_argument("--envs", type=options.ranged(int, 1, 4096), default=64)
    parser.add_argument("--steps", type=options.ranged(int, 2), default=10_000)
    parser.add_argument(
        "--layout", default="paper", help="paper; sensors: no base velocity; unitree: as its bridge"
    )
    parser.add_argument("--episode-seconds", type=options.ranged(float, 1), default=20.0)
    parser.add_argument("--fault", metavar="NAME", help="apply this fault once in each episode")
    parser.add_argument("--severity", type=float, help="1 is full size; 0.3 to 1 by default")
    parser.add_argument("--target", help="a joint's name, or x, y or z; random by default")
    parser.add_argument("--onset", type=options.ranged(float, 0), help="s; 2 to 6 by default")
    parser.add_argument("--duration", type=float, help="s; the fault's own by default")
    options.add_day(parser)
    options.add_seed(parser)
    options.add_jobs(parser)
    options.add_output(parser, "DATA.npz")


def run(args: Namespace) -> None:
    from surprise_monitor.errors import InputError
    from surprise_monitor.experiments.collection import Plan, collect_arrays
    from surprise_monitor.recordings.arrays import write_arrays
    from surprise_monitor.rollouts.collect import ONSET_SECONDS
    from surprise_monitor.rollouts.faults import Fault

    details = (args.severity, args.target, args.duration)
    if not args.fault and any(value is not None for value in (*details, args.onset)):
        raise InputError("--severity, --target, --onset and --duration need --fault")
    fault = Fault(args.fault, *details) if args.fault else None
    onset = ONSET_SECONDS if args.onset is None else (args.onset, args.onset)
    options.check_output(args.output, [args.policy])
    with options.simulator(args, args.envs) as robot:
        sizes = args.envs, args.steps, args.seed
        plan = Plan(robot, *sizes, args.layout, args.episode_seconds, fault, onset, args.day)
        arrays, faults = collect_arrays(plan, options.workers(args))
        write_arrays(args.output, arrays, faults)
        print(
            f"{args.output}: {args.steps} steps x {args.envs} environments, "
            f"{len(faults)} faults, {arrays['fell'].sum()} falls"
        )
