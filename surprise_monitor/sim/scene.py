"""Compile a robot's MJCF into a scene with a floor and position-controlled motors."""

from __future__ import annotations

import mujoco
import numpy as np

from surprise_monitor.errors import InputError, listing
from surprise_monitor.sim.robot_description import RobotDescription

BUMP_PERIOD = 3.0  # metres; the pattern repeats, so a small patch can follow the robot
_CELLS_PER_PERIOD = 20  # bumps 15 cm apart, so each footfall meets another
_ARENA_BYTES = 1 << 21  # for one robot's contacts; each robot of a batch has its own
_ABOVE_ROBOT_PRIORITY = 100  # the floor's friction wins over the feet's


def build_scene(robot: RobotDescription) -> mujoco.MjModel:
    """Return the model of one robot on a floor. Its actuators follow `robot.joints`."""
    try:
        spec = mujoco.MjSpec.from_file(str(robot.mjcf))
        _add_ground(spec)
        _replace_motors(spec, robot)
        _lock(spec, robot.locked)
        spec.option.timestep = robot.timestep
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.memory = _ARENA_BYTES
        model = spec.compile()
    except ValueError as error:
        raise InputError(f"cannot build a scene from {robot.mjcf}: {error}") from None
    if model.jnt_type[0] != mujoco.mjtJoint.mjJNT_FREE:
        raise InputError(f"{robot.mjcf}: the first joint must be the base's free joint")
    model.body_mass[:] *= robot.mass_scale
    model.body_inertia[:] *= robot.mass_scale
    mujoco.mj_setConst(model, mujoco.MjData(model))
    # The bumps are compiled as colliding, so that their bounds exist, and then switched off.
    model.geom("bumps").contype = model.geom("bumps").conaffinity = 0
    return model


def _add_ground(spec: mujoco.MjSpec) -> None:
    for geom in list(spec.worldbody.geoms):
        if geom.type == mujoco.mjtGeom.mjGEOM_PLANE:
            spec.delete(geom)
    spec.add_texture(
        name="floor_tiles",
        type=mujoco.mjtTexture.mjTEXTURE_2D,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_CHECKER,
        rgb1=[0.25, 0.3, 0.36],
        rgb2=[0.33, 0.38, 0.45],
        width=32,
        height=32,
    )
    tiles = spec.add_material(name="floor_tiles", texuniform=True)
    tiles.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "floor_tiles"
    spec.worldbody.add_light(
        pos=[0, 0, 4], dir=[0.2, 0.3, -1], type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
    )
    pattern = np.random.default_rng(0).random((_CELLS_PER_PERIOD, _CELLS_PER_PERIOD))
    heights = np.pad(pattern, (0, _CELLS_PER_PERIOD + 1), mode="wrap")
    spec.add_hfield(
        name="bumps",
        nrow=len(heights),
        ncol=len(heights),
        size=[BUMP_PERIOD, BUMP_PERIOD, 0.2, 0.1],
        userdata=heights.ravel(),
    )
    ground = {"priority": _ABOVE_ROBOT_PRIORITY, "contype": 1, "conaffinity": 1, "condim": 3}
    spec.worldbody.add_geom(
        name="floor",
        type=mujoco.mjtGeom.mjGEOM_PLANE,
        size=[0, 0, 1],
        material="floor_tiles",
        **ground,
    )
    patch = spec.worldbody.add_body(name="bumps", mocap=True, pos=[0, 0, -1])
    patch.add_geom(name="bumps", type=mujoco.mjtGeom.mjGEOM_HFIELD, hfieldname="bumps", **ground)


def _replace_motors(spec: mujoco.MjSpec, robot: RobotDescription) -> None:
    present = [joint.name for joint in spec.joints]
    if missing := [name for name in (*robot.joints, *robot.locked) if name not in present]:
        raise ValueError(f"it has no joint {listing(missing)}; it has {listing(present, 40)}")
    for element in [*spec.sensors, *spec.keys, *spec.actuators]:
        spec.delete(element)
    for name, joint in robot.joints.items():
        motor = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        motor.set_to_position(kp=joint.kp, kv=joint.kd)
        motor.ctrllimited = mujoco.mjtLimited.mjLIMITED_FALSE
        if joint.effort:
            motor.forcerange = [-joint.effort, joint.effort]


def _lock(spec: mujoco.MjSpec, angles: dict[str, float]) -> None:
    """Weld hinges that sit at their body's origin, each at its angle."""
    if not angles:
        return
    model = spec.compile()
    for name, angle in angles.items():
        joint, turn = spec.joint(name), np.empty(4)
        mujoco.mju_axisAngle2Quat(turn, model.joint(name).axis, angle)
        body = joint.parent
        mujoco.mju_mulQuat(body.quat, model.body_quat[model.joint(name).bodyid[0]], turn)
        body.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
        spec.delete(joint)
    spec.compiler.fusestatic = True


def pose_for_drawing(model: mujoco.MjModel, data: mujoco.MjData, qpos: np.ndarray) -> None:
    data.qpos[:] = qpos
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    mujoco.mj_camlight(model, data)


def leg_joints(robot: RobotDescription) -> list[str]:
    """Return the driven joints between the base and the feet."""
    model, bodies = build_scene(robot), set()
    for foot in robot.feet:
        body = model.geom(foot).bodyid[0]
        while body:
            bodies.add(body)
            body = model.body_parentid[body]
    return [name for name in robot.joints if model.joint(name).bodyid[0] in bodies]
