"""Where the numbers lie in Unitree's serialised messages.

Both families have a fixed layout, so a message is read in place. The SDK's own decoder takes a
hundred times longer. The tests check every offset against the SDK.
"""

from __future__ import annotations

from dataclasses import dataclass

HEADER = b"\x00\x01"  # little-endian CDR
HEADER_BYTES = 4
SAMPLE_SECONDS = 0.002
COMMAND_TOPICS = ("lowcmd", "user_lowcmd", "arm_sdk")  # all of one type
NO_TARGET, NO_SPEED = 2.146e9, 16000.0
STICKS = {"lx": 4, "rx": 8, "ry": 12, "ly": 20}


@dataclass(frozen=True)
class Family:
    """Byte offsets after the header. Those within a motor count from its `q`."""

    package: str
    slots: int
    state_bytes: int
    tick: int
    quaternion: int  # wxyz, and then the gyroscope and the accelerometer
    motor_state: int  # q, dq, ddq, tau_est
    state_stride: int
    temperature: tuple[str, int]  # its struct format, and its offset
    error_flags: int
    foot_force: int | None
    remote: int
    command_bytes: int
    motor_cmd: int  # q, dq, tau, kp, kd
    command_stride: int


GO = Family("unitree_go", 20, 1176, 1096, 24, 80, 48, ("<b", 28), 36, 1080, 1100, 808, 24, 36)
HG = Family("unitree_hg", 35, 2088, 12, 16, 72, 56, ("<2h", 16), 32, None, 2028, 1000, 4, 28)
FAMILIES = {family.package: family for family in (GO, HG)}
