"""Which description of the robot recovery may simulate."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from surprise_monitor.errors import InputError, listing
from surprise_monitor.sim.servo_robot import ServoRobot, load_servo_robot

NO_SIMULATOR = "none"


def simulator_for(robot: ServoRobot, name: str, warn: Callable[[str], object]) -> ServoRobot | None:
    """An empty `name` means the robot's own, if MuJoCo can run that. It is tried before damage."""
    if name == NO_SIMULATOR:
        return None
    simulator = replace(load_servo_robot(name), speed=robot.speed) if name else robot
    if list(simulator.joints) != list(robot.joints):
        raise InputError(
            f"simulator {name} must have the robot's joints: {listing(list(robot.joints), 30)}"
        )
    try:
        from surprise_monitor.sim.scene import build_scene

        build_scene(simulator.physical)
    except (ImportError, InputError) as error:
        if name:
            raise
        warn(f"no simulator, so recovery from damage will take more trials: {error}")
        return None
    return simulator
