"""A simulated Go2's lowstate and lowcmd, as bytes with arrival times, for tests and benchmarks."""

import dataclasses
import struct
import typing

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from surprise_monitor.rollouts.loop import Rollout
from surprise_monitor.sim.environment import MujocoEnvironment
from surprise_monitor.sim.unitree_view import UnitreeView
from surprise_monitor.streams.unitree.robots import ROBOTS
from surprise_monitor.streams.unitree.stepper import Stepper

GO2 = ROBOTS["go2"]


def state_bytes(obs, tick):
    """Quicker than the SDK, which `test_unitree.py` checks these offsets against."""
    data = bytearray(b"\x00\x01" + bytes(2 + GO2.family.state_bytes))
    words, (x, y, z) = np.frombuffer(data, "<f4"), obs[:3] / np.linalg.norm(obs[:3])
    words[GO2.state_words[3:-8]], words[GO2.state_words[-4:]] = obs[3:-8], obs[-4:]
    struct.pack_into(
        "<4f", data, 4 + GO2.family.quaternion, *np.array([1 - z, -y, x, 0]) / np.sqrt(2 - 2 * z)
    )
    struct.pack_into("<4h", data, 4 + GO2.family.foot_force, *obs[-8:-4].round().astype(int))
    struct.pack_into("<I", data, 4 + GO2.family.tick, tick % 2**32)
    return bytes(data)


def command_bytes(action):
    data = bytearray(b"\x00\x01" + bytes(2 + GO2.family.command_bytes))
    np.frombuffer(data, "<f4")[GO2.command_words] = action
    return bytes(data)


class Session:
    """A Go2 under its policy or under held gains. `events` holds (arrival, topic, bytes)."""

    def __init__(self, robot, seed):
        self.env = MujocoEnvironment(robot.at_unitree_rate(), 1, seed, np.inf)
        self.view = UnitreeView(self.env, seed, every_sample=True)
        self.rollout, self.events, self.tick = Rollout(self.env, self.view, seed), [], 0
        self._command = bytes(0)
        self._slots = [self.env.joint_names.index(name) for name in GO2.joints]

    def _send(self, action):
        for left, sample in zip(range(9, -1, -1), self.view.samples[0], strict=True):
            self.tick += 2
            self._command = self._command if left else command_bytes(action)
            self.events.append((self.tick / 1000, "lowstate", state_bytes(sample, self.tick)))
            self.events += [(self.tick / 1000 + 1e-4, "lowcmd", self._command)] * bool(
                self._command
            )

    def _set_gains(self, kp, kd):
        model = self.env.bodies[0].model
        model.actuator_gainprm[:, 0], model.actuator_biasprm[:, 1:3] = kp, (-kp, -kd)

    def walk(self, seconds):
        self._set_gains(25, 0.5)
        for _ in range(round(50 * seconds)):
            self._send(self.rollout.step().action[0])
        return self

    def hold(self, seconds, kp, kd):
        """Ease the targets from where the joints are to the standing pose. No fall resets it."""
        env, start = self.env, self.env.truth()["joint_pos"] / self.env.robot.action_scale
        self._set_gains(kp, kd)
        for share in np.linspace(1, -0.5, round(50 * seconds)).clip(0):
            command = self.view(None, start * share, None)[1][0]
            command[36:] = np.repeat([kp, kd], 12)
            command[:24] = command[:24] if kp else np.repeat([2.146e9, 16000], 12)
            self._send(command)
            env.advance(start * share)
        env.last_action[:] = 0
        return self


def steps_of(events, robot=GO2):
    stepper = Stepper(robot, 0.02)
    fed = (getattr(stepper, topic)(data, arrived) for arrived, topic, data in events)
    return [step for step in fed if step]


def definitions():
    """Return the text of each of unitree_go's .msg files, from the SDK's own classes."""
    from unitree_sdk2py.idl.unitree_go.msg import dds_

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
        for name in names
    }


def write_raw_bag(path, events, storage=StoragePlugin.MCAP):
    store = get_typestore(Stores.EMPTY)
    for name, text in definitions().items():
        store.register(get_types_from_msg(text, f"unitree_go/msg/{name}"))
    with Writer(path, version=8, storage_plugin=storage) as writer:
        connections = {
            topic: writer.add_connection(f"/{topic}", f"unitree_go/msg/{name}", typestore=store)
            for topic, name in (("lowstate", "LowState"), ("lowcmd", "LowCmd"))
        }
        for arrived, topic, data in events:
            writer.write(connections[topic], round(arrived * 1e9), data)
    return path
