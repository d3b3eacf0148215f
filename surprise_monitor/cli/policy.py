"""Train a robot's walking policy with rsl-rl, or with no -o measure how well it walks."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from surprise_monitor.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_robot(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="resumes from there")
    parser.add_argument("--iterations", type=options.ranged(int, 1), default=1500)
    parser.add_argument("--episodes", type=options.ranged(int, 1, 4096), default=500)
    options.add_seed(parser)


def run(args: Namespace) -> None:
    from surprise_monitor.experiments.walking.quality import measure_walking
    from surprise_monitor.sim.robot import load_robot

    robot = load_robot(args.robot)
    if args.output:
        from surprise_monitor.experiments.walking.training import train_policy

        train_policy(robot, args.iterations, args.output, args.seed)
        robot = replace(robot, policy=args.output / "policy.npz")
    quality = measure_walking(robot, args.episodes, args.seed + 1)
    print(
        f"{robot.policy.name}: {quality.falls} falls in {args.episodes} episodes of 20 s;"
        f" mean error {quality.velocity_error:.3f} m/s and {quality.turn_error:.3f} rad/s"
    )
