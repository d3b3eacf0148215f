"""Publish a simulated robot's lowstate and lowcmd through the Unitree SDK, on loopback only."""

from __future__ import annotations

import struct

import numpy as np

from surprise_monitor.bridges.unitree_dds import TYPES, check_setup, message_type
from surprise_monitor.streams.unitree.robots import UnitreeRobot
from surprise_monitor.streams.unitree.wire import STICKS

# A lowcmd moves any robot that hears it, so the interface is not a setting.
LOOPBACK = "lo"
ROOM_CELSIUS = 30
TOPICS = ("lowstate", "lowcmd")


class UnitreeMessages:
    """The SDK's own message objects, filled from channels in the bridge's order."""

    def __init__(self, robot: UnitreeRobot) -> None:
        from unitree_sdk2py.idl import default

        self._robot, self._slots = robot, list(robot.joints.values())
        self.lowstate, self.lowcmd = (
            getattr(default, f"{robot.family.package}_msg_dds__{TYPES[topic]}")()
            for topic in TOPICS
        )
        for slot in self._slots:
            motor = self.lowstate.motor_state[slot]
            motor.mode = self.lowcmd.motor_cmd[slot].mode = 1
            sensors = np.shape(motor.temperature)
            motor.temperature = np.full(sensors, ROOM_CELSIUS).tolist()

    def set_state(self, obs: np.ndarray, tick: int, xyzw: bool = False) -> None:
        """Take the next sample. The heading is not a channel, so the quaternion has none."""
        state, count = self.lowstate, len(self._slots)
        x, y, z = obs[:3] / np.linalg.norm(obs[:3])
        turn = np.array([1 - z, -y, x, 0]) if z < 0.999999 else np.array([0, 1, 0, 0])
        state.imu_state.quaternion = np.roll(turn / np.linalg.norm(turn), -xyzw).tolist()
        state.imu_state.gyroscope, state.imu_state.accelerometer = obs[3:9].reshape(2, 3).tolist()
        joints = obs[9 : 9 + 3 * count].reshape(3, count).T.tolist()
        for slot, values in zip(self._slots, joints, strict=True):
            motor = state.motor_state[slot]
            motor.q, motor.dq, motor.tau_est = values
        if self._robot.feet:
            state.foot_force = obs[-8:-4].round().clip(-32768, 32767).astype(int).tolist()
        remote = bytearray(40)
        for offset, value in zip(STICKS.values(), obs[-len(STICKS) :], strict=True):
            struct.pack_into("<f", remote, offset, value)
        state.wireless_remote = list(remote)
        state.tick = tick

    def set_command(self, action: np.ndarray) -> None:
        rows = action.reshape(-1, len(self._slots)).T.tolist()
        for slot, values in zip(self._slots, rows, strict=True):
            motor = self.lowcmd.motor_cmd[slot]
            motor.q, motor.dq, motor.tau, motor.kp, motor.kd = values


class UnitreePose(UnitreeMessages):
    """Each message is stamped with when it was due, so a busy computer does not bend its time."""

    def __init__(self, robot: UnitreeRobot, domain: int) -> None:
        check_setup(LOOPBACK)
        from cyclonedds.domain import DomainParticipant
        from cyclonedds.pub import DataWriter
        from cyclonedds.topic import Topic
        from unitree_sdk2py.core.channel import ChannelFactoryInitialize

        super().__init__(robot)
        ChannelFactoryInitialize(domain, LOOPBACK)
        participant = DomainParticipant(domain)
        self._states, self._commands = (
            DataWriter(participant, Topic(participant, f"rt/{t}", message_type(robot.family, t)))
            for t in TOPICS
        )
        self._action: np.ndarray | None = None

    def publish_state(self, obs: np.ndarray, tick: int, xyzw: bool, due: float) -> None:
        self.set_state(obs, tick, xyzw)
        self._states.write(self.lowstate, round(due * 1e9))

    def publish_command(self, action: np.ndarray, due: float) -> None:
        if action is not self._action:
            self.set_command(action)
        self._action = action
        self._commands.write(self.lowcmd, round(due * 1e9))
