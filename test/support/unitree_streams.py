"""A simulated robot's lowstate and lowcmd, as bytes with arrival times."""

import dataclasses
import math
import struct
import typing

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from surprise_monitor.sim.unitree_traffic import TIMINGS, Traffic
from surprise_monitor.streams.unitree.robots import ROBOTS
from surprise_monitor.streams.unitree.stepper import Stepper

GO2 = ROBOTS["go2"]


def state_bytes(obs, tick, robot=GO2, xyzw=False):
    """Quicker than the SDK, which `test_unitree.py` checks these offsets against."""
    family = robot.family
    data, body = bytearray(b"\x00\x01" + bytes(2 + family.state_bytes)), -4 - len(robot.feet)
    words, (x, y, z) = np.frombuffer(data, "<f4"), obs[:3].tolist()
    words[robot.state_words[3:body]], words[robot.state_words[-4:]] = obs[3:body], obs[-4:]
    size = math.hypot(x, y, z)
    turn = [part / math.sqrt(2 * size * (size - z)) for part in (size - z, -y, x, 0)]
    struct.pack_into("<4f", data, 4 + family.quaternion, *turn[xyzw:], *turn[:xyzw])
    if robot.feet:
        struct.pack_into("<4h", data, 4 + family.foot_force, *map(round, obs[-8:-4].tolist()))
    struct.pack_into("<I", data, 4 + family.tick, tick % 2**32)
    return bytes(data)


def command_bytes(action, robot=GO2):
    data = bytearray(b"\x00\x01" + bytes(2 + robot.family.command_bytes))
    np.frombuffer(data, "<f4")[robot.command_words] = action
    return bytes(data)


class Session:
    """A robot under its policy or under held gains. `events` holds (arrival, topic, bytes).

    Each message arrives up to `jitter` seconds late.
    """

    def __init__(self, robot, seed, timing="steady", jitter=0.0, day=0):
        self.traffic = Traffic(robot, TIMINGS.get(timing, timing), seed, day=day)
        self.env, self.view, self.rollout = (
            self.traffic.env,
            self.traffic.view,
            self.traffic.rollout,
        )
        self.hardware, self.events, self.time, self.actions = self.view.hardware, [], 0.0, 0
        self._jitter, self._rng = jitter, np.random.default_rng(seed)
        self._gains = np.array([(joint.kp, joint.kd) for joint in robot.joints.values()]).T

    def _send(self, beats):
        self.actions += 1
        for tick, state, command, late in beats:
            self.time += 0.002
            arrives = self.time + self._jitter * self._rng.random(2)
            if state is not None:
                data = state_bytes(state, tick, self.hardware, self.traffic.timing.xyzw)
                self.events.append((arrives[0], "lowstate", data))
            if command is not None:
                data = command_bytes(command, self.hardware)
                self.events.append((arrives[1] + late + 1e-5, "lowcmd", data))

    def _set_gains(self, kp, kd):
        model = self.env.bodies[0].model
        model.actuator_gainprm[:, 0], model.actuator_biasprm[:, 1] = kp, -kp
        model.actuator_biasprm[:, 2] = -kd

    def walk(self, seconds):
        end = self.time + seconds - 1e-6
        while self.time < end:
            self._send(self.traffic.step()[1])
        return self

    def hold(self, seconds, kp, kd):
        """Ease a Go2's targets from where its joints are to the standing pose, with no resets."""
        env, start = self.env, self.env.truth()["joint_pos"] / self.env.robot.action_scale
        self._set_gains(kp, kd)
        began = self.time
        while self.time < began + seconds - 1e-6:
            share = max(1 - 1.5 * (self.time - began) / seconds, 0)
            command = self.view(None, start * share, None)[1][0]
            command[36:] = np.repeat([kp, kd], 12)
            command[:24] = command[:24] if kp else np.repeat([2.146e9, 16000], 12)
            self._send(self.traffic.leading_to(command, env.samples, env.sent))
            env.advance(start * share)
        env.last_action[:] = 0
        self._set_gains(*self._gains)
        return self


class Step(typing.NamedTuple):
    time: float
    obs: np.ndarray
    action: np.ndarray | None


def steps_of(events, robot=GO2, model_actions=()):
    """Return the bridge's steps, without their `episode`. By default they are instants."""
    stepper, steps = Stepper(robot, 0.02, model_actions), {}
    fed = [m for arrived, topic, data in events for m in stepper.feed(topic, data, arrived)]
    for topic, time, values in [*fed, *stepper.finish()]:
        is_obs = topic == "observation"
        steps[time] = (
            Step(time, values[:-1], None) if is_obs else steps[time]._replace(action=values)
        )
    return list(steps.values())


def definitions(package):
    """Return the text of each of a package's .msg files, from the SDK's own classes."""
    from unitree_sdk2py import idl

    dds_ = getattr(idl, package).msg.dds_

    def kind(annotation):
        if isinstance(annotation, typing.ForwardRef):
            annotation = annotation.__forward_arg__
        annotation = getattr(annotation, "__idl_typename__", annotation)
        if isinstance(annotation, str):
            return annotation.rpartition(".")[2].rstrip("_")
        detail = annotation.__metadata__[0]
        return detail if isinstance(detail, str) else f"{kind(detail.subtype)}[{detail.length}]"

    names = ("LowState", "LowCmd", "IMUState", "MotorState", "MotorCmd", "BmsState", "BmsCmd")
    return {
        name: "\n".join(
            f"{kind(f.type)} {f.name}" for f in dataclasses.fields(getattr(dds_, f"{name}_"))
        )
        for name in names[: 7 if package == "unitree_go" else 5]
    }


def write_raw_bag(path, events, storage=StoragePlugin.MCAP, package="unitree_go"):
    store, connections = get_typestore(Stores.EMPTY), {}
    for name, text in definitions(package).items():
        store.register(get_types_from_msg(text, f"{package}/msg/{name}"))
    with Writer(path, version=8, storage_plugin=storage) as writer:
        for arrived, topic, data in events:
            if topic not in connections:
                kind = f"{package}/msg/{'LowState' if topic == 'lowstate' else 'LowCmd'}"
                connections[topic] = writer.add_connection(f"/{topic}", kind, typestore=store)
            writer.write(connections[topic], round(arrived * 1e9), data)
    return path
