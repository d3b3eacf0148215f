"""Publish a simulated robot's lowstate and lowcmd through the Unitree SDK, on loopback only."""

from __future__ import annotations

import struct

import numpy as np

from surprise_monitor.bridges.unitree_dds import TOPICS, check_setup, message_type
from surprise_monitor.streams.unitree.robots import UnitreeRobot
from surprise_monitor.streams.unitree.stepper import SAMPLE_SECONDS, TICK_SECONDS
from surprise_monitor.streams.unitree.wire import STICKS

# A lowcmd moves any robot that hears it, so the interface is not a setting.
LOOPBACK = "lo"
ROOM_CELSIUS = 30


class UnitreeMessages:
    """The SDK's own message objects, filled from channels in the bridge's order."""

    def __init__(self, robot: UnitreeRobot) -> None:
        from unitree_sdk2py.idl import default

        self._robot, self._slots = robot, list(robot.joints.values())
        self.lowstate, self.lowcmd = (
            getattr(default, f"{robot.family.package}_msg_dds__{name}")()
            for name in TOPICS.values()
        )
        for slot in self._slots:
            motor = self.lowstate.motor_state[slot]
            motor.mode = self.lowcmd.motor_cmd[slot].mode = 1
            sensors = np.shape(motor.temperature)
            motor.temperature = np.full(sensors, ROOM_CELSIUS).tolist()

    def set_state(self, obs: np.ndarray) -> None:
        """Take the next sample. The heading is not a channel, so the quaternion has none."""
        state, count = self.lowstate, len(self._slots)
        x, y, z = obs[:3] / np.linalg.norm(obs[:3])
        turn = np.array([1 - z, -y, x, 0]) if z < 0.999999 else np.array([0, 1, 0, 0])
        state.imu_state.quaternion = (turn / np.linalg.norm(turn)).tolist()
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
        state.tick = (state.tick + round(SAMPLE_SECONDS / TICK_SECONDS)) % (1 << 32)

    def set_command(self, action: np.ndarray) -> None:
        rows = action.reshape(-1, len(self._slots)).T.tolist()
        for slot, values in zip(self._slots, rows, strict=True):
            motor = self.lowcmd.motor_cmd[slot]
            motor.q, motor.dq, motor.tau, motor.kp, motor.kd = values


class UnitreePose(UnitreeMessages):
    def __init__(self, robot: UnitreeRobot, domain: int) -> None:
        check_setup(LOOPBACK)
        from unitree_sdk2py.core.channel import ChannelFactoryInitialize, ChannelPublisher

        super().__init__(robot)
        ChannelFactoryInitialize(domain, LOOPBACK)
        self._states, self._commands = (
            ChannelPublisher(f"rt/{topic}", message_type(robot.family, topic)) for topic in TOPICS
        )
        self._states.Init()
        self._commands.Init()

    def publish(self) -> None:
        self._states.Write(self.lowstate)
        self._commands.Write(self.lowcmd)
