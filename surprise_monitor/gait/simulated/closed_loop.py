"""The draft's trial of a network that senses the robot."""

from __future__ import annotations

import math

import numpy as np

from surprise_monitor.gait.guard import Guard
from surprise_monitor.gait.substrates import NetworkGait
from surprise_monitor.gait.trial import distance
from surprise_monitor.sim.servo_environment import ServoEnvironment
from surprise_monitor.sim.servo_robot import ServoRobot

SECONDS, MOST_REVERSALS = 3.0, 960  # the draft's
RISING_SPEED = 0.01  # rad/s: the authors' 1e-5 rad in a step of 1 ms


def closed_loop_trial(
    robot: ServoRobot, env: ServoEnvironment, gait: NetworkGait
) -> tuple[float, np.ndarray]:
    """Return the greatest distance, and the poses. A fall or jitter ends it early."""
    body = env.body
    guard, poses = Guard(robot, robot.crouch.tolist()), [body.qpos.copy()]
    directions, reversals = np.zeros(len(robot.joints)), 0
    for tick in range(round(SECONDS * robot.rate)):
        touches, fallen = env.touches()
        if fallen or reversals > MOST_REVERSALS:
            break
        angles, attitude = body.qpos[env.joint_qpos], _attitude(poses[0], body.qpos)
        targets = gait.respond(robot, tick / robot.rate, angles, touches, attitude)
        body.advance(np.array(guard(targets.tolist())), robot.physical.substeps)
        poses.append(body.qpos.copy())
        rising = body.qpos[env.joint_qpos] - angles > RISING_SPEED / robot.rate
        reversals, directions = reversals + (rising != directions).sum(), rising
    return max(distance(poses[0], pose) for pose in poses), np.array(poses)


def _attitude(start: np.ndarray, qpos: np.ndarray) -> list[float]:
    """Return the roll, the pitch, and the yaw since the start."""
    w, x, y, z = qpos[3:7].tolist()
    yaw = math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    return [
        math.atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y)),
        math.asin(min(max(2 * (w * y - z * x), -1), 1)),
        math.remainder(yaw - 2 * math.atan2(start[6], start[3]), math.tau),
    ]
