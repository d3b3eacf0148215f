"""Stand-ins for NVIDIA's robot files, and policies for them, from our own robots."""

import sys
from pathlib import Path

import mujoco
import numpy as np
import torch
from pxr import Gf, Usd, UsdGeom, UsdPhysics

from surprise_monitor.sim.robot import load_robot
from surprise_monitor.sim.scene import build_scene

GROUND = "default_ground_plane_checker_v1/default_ground_plane.usda"
FILES = {"go2": "Go2/go2.usd", "g1": "G1/g1_minimal.usd", "h1": "H1/h1_minimal.usd"}


def isaac_joint(robot, name):
    return name.removesuffix("_joint") if robot.name == "h1" else name


def place(prim, position, quaternion=(1, 0, 0, 0)):
    prim.AddTranslateOp().Set(Gf.Vec3d(*position))
    prim.AddOrientOp().Set(Gf.Quatf(*quaternion))


def link(stage, name, position, quaternion, mass, centre, inertia):
    body = UsdGeom.Xform.Define(stage, f"/robot/{name}")
    place(body, position, quaternion)
    UsdPhysics.RigidBodyAPI.Apply(body.GetPrim())
    inertial = UsdPhysics.MassAPI.Apply(body.GetPrim())
    inertial.CreateMassAttr(float(mass))
    inertial.CreateCenterOfMassAttr(Gf.Vec3f(*centre))
    inertial.CreateDiagonalInertiaAttr(Gf.Vec3f(*inertia))
    inertial.CreatePrincipalAxesAttr(Gf.Quatf(1))
    return body


def join(joint, parent, child, position, quaternion=(1, 0, 0, 0)):
    joint.CreateBody0Rel().SetTargets([f"/robot/{parent}"])
    joint.CreateBody1Rel().SetTargets([f"/robot/{child}"])
    joint.CreateLocalPos0Attr(Gf.Vec3f(*position))
    joint.CreateLocalRot0Attr(Gf.Quatf(*quaternion))


def collider(stage, path, geom, position):
    if geom.type[0] == mujoco.mjtGeom.mjGEOM_SPHERE:
        shape = UsdGeom.Sphere.Define(stage, path)
        shape.CreateRadiusAttr(geom.size[0])
        place(shape, position)
    else:
        shape = UsdGeom.Cube.Define(stage, path)
        place(shape, position)
        shape.AddScaleOp().Set(Gf.Vec3f(*geom.size))
    UsdPhysics.CollisionAPI.Apply(shape.GetPrim())


def write_robot(robot, path):
    model = build_scene(robot)
    data = mujoco.MjData(model)
    data.qpos[2] = 0
    mujoco.mj_kinematics(model, data)
    stage = Usd.Stage.CreateNew(str(path))
    UsdGeom.SetStageUpAxis(stage, "Z")
    UsdGeom.SetStageMetersPerUnit(stage, 1)
    stage.SetDefaultPrim(UsdGeom.Xform.Define(stage, "/robot").GetPrim())
    for body in map(model.body, range(1, model.nbody - 1)):
        frame = data.body(body.id)
        prim = link(
            stage, body.name, frame.xpos, frame.xquat, body.mass[0], body.ipos, body.inertia
        )
        parent, joint_path = model.body(body.parentid[0]).name, f"/robot/{body.name}/fixed"
        if body.id == 1:
            UsdPhysics.ArticulationRootAPI.Apply(prim.GetPrim())
            continue
        if body.jntnum[0]:
            hinge = model.joint(body.jntadr[0])
            joint_path = f"/robot/{body.name}/{isaac_joint(robot, hinge.name)}"
            joint = UsdPhysics.RevoluteJoint.Define(stage, joint_path)
            joint.CreateAxisAttr("XYZ"[hinge.axis.argmax()])
            joint.CreateLowerLimitAttr(np.degrees(hinge.range[0]) - 1)
            joint.CreateUpperLimitAttr(np.degrees(hinge.range[1]) + 1)
            UsdPhysics.DriveAPI.Apply(joint.GetPrim(), "angular")
        else:
            joint = UsdPhysics.FixedJoint.Define(stage, joint_path)
        join(joint, parent, body.name, body.pos, body.quat)
    for geom in map(model.geom, range(model.ngeom)):
        body = model.body(geom.bodyid[0]).name
        if geom.name in robot.feet and robot.name == "go2":  # the task wants each foot as a link
            frame = data.geom(geom.id)
            link(stage, geom.name, frame.xpos, (1, 0, 0, 0), 0.01, (0, 0, 0), [1e-5] * 3)
            join(
                UsdPhysics.FixedJoint.Define(stage, f"/robot/{geom.name}/fixed"),
                body,
                geom.name,
                geom.pos,
            )
            collider(stage, f"/robot/{geom.name}/shape", geom, (0, 0, 0))
        elif geom.type[0] == mujoco.mjtGeom.mjGEOM_BOX:
            collider(stage, f"/robot/{body}/shape{geom.id}", geom, geom.pos)
    stage.Save()


def write_ground(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    stage = Usd.Stage.CreateInMemory()
    stage.SetDefaultPrim(UsdGeom.Xform.Define(stage, "/World").GetPrim())
    plane = UsdGeom.Plane.Define(stage, "/World/GroundPlane/CollisionPlane")
    plane.CreateAxisAttr("Z")
    UsdPhysics.CollisionAPI.Apply(plane.GetPrim())
    stage.Export(str(path))


def write_all(root):
    write_ground(Path(root) / "Isaac/IsaacLab/Environments/Grid" / GROUND)
    for name, file in FILES.items():
        path = Path(root) / "Isaac/IsaacLab/Robots/Unitree" / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        write_robot(load_robot(name), path)


class Adapted(torch.nn.Module):
    """Our policy behind a task's observation, exported as Isaac Lab exports a recurrent one.

    Its memory is the gait clock. Targets are moved to give our stiffness with the task's.
    """

    def __init__(self, robot, joints, stiffness, pose, scale):
        super().__init__()
        ours = [isaac_joint(robot, name) for name in robot.joints]
        order = [joints.index(name) for name in ours]
        count, motors = len(ours), list(robot.joints.values())
        weights = {key: torch.from_numpy(value) for key, value in np.load(robot.policy).items()}
        layers = []
        for index in range(0, len(weights), 2):
            layer = torch.nn.Linear(1, 1)
            layer.weight.data, layer.bias.data = (
                weights[f"actor.{index}.{p}"] for p in ("weight", "bias")
            )
            layers += [layer, torch.nn.ELU()]
        self.actor = torch.nn.Sequential(*layers[:-1])
        self.order, self.back = torch.tensor(order), torch.tensor(order).argsort()
        self.columns, self.scales = map(torch.from_numpy, robot.policy_columns())
        self.pose = torch.tensor(pose)[order].float()
        self.our_pose = torch.tensor([motor.pose for motor in motors])
        self.ratio = (
            torch.tensor([motor.kp for motor in motors]) / torch.tensor(stiffness)[order].float()
        )
        self.count, self.scale, self.our_scale = count, scale, robot.action_scale
        self.turn = 2 * np.pi / (robot.rate * (robot.phase_period or 1))
        self.register_buffer("hidden_state", torch.zeros(1, 1 + count))

    def forward(self, obs):
        position = obs[:, 12 + self.order] + self.pose
        angle, last = self.hidden_state[:, :1], self.hidden_state[:, 1:]
        parts = [obs[:, :12], position - self.our_pose, obs[:, 12 + self.count + self.order], last]
        sensors = torch.cat([torch.cat(parts, dim=1), angle.sin(), angle.cos()], dim=1)
        action = self.actor(sensors[:, self.columns] * self.scales)
        self.hidden_state[:] = torch.cat([angle + self.turn, action], dim=1)
        target = position + self.ratio * (self.our_pose + self.our_scale * action - position)
        return ((target - self.pose) / self.scale)[:, self.back]

    @torch.jit.export
    def reset(self):
        self.hidden_state[:] = 0.0


def write_policy(name, task, path):
    """Export our policy for the joint order, pose and gains that the running task has."""
    import gymnasium
    from isaaclab.app import launch_simulation
    from isaaclab.utils.string import resolve_matching_names_values

    from surprise_monitor.bridges.isaac_names import action_parts
    from surprise_monitor.bridges.isaac_task import task_configs

    config = task_configs(task, 1, 0)[0]
    with launch_simulation(config):
        env = gymnasium.make(task, cfg=config).unwrapped
        joints, asset = action_parts(env), env.scene["robot"]
        stiffness = np.zeros(len(joints))
        for group in asset.cfg.actuators.values():
            given = group.stiffness
            given = (
                given if isinstance(given, dict) else dict.fromkeys(group.joint_names_expr, given)
            )
            indices, _, values = resolve_matching_names_values(given, joints)
            stiffness[indices] = values
        pose = asset.data.default_joint_pos.torch[0].tolist()
        adapted = Adapted(load_robot(name), joints, stiffness, pose, config.actions.joint_pos.scale)
        torch.jit.script(adapted).save(path)


if __name__ == "__main__":
    write_policy(*sys.argv[1:])
