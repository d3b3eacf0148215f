"""A window that follows a simulated robot."""

from __future__ import annotations

import os
import sys
import time

import mujoco

from surprise_monitor.errors import InputError
from surprise_monitor.sim.body import Body
from surprise_monitor.sim.scene import pose_for_drawing


def check_display() -> None:
    if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        raise InputError("viewing the robot needs a display, and DISPLAY is not set")


class Viewer:
    """It draws a copy of the state, so a slow window cannot alter the simulation."""

    def __init__(self, body: Body) -> None:
        check_display()
        from mujoco import viewer

        self._body, self._data = body, mujoco.MjData(body.model)
        self._window = viewer.launch_passive(
            body.model, self._data, show_left_ui=False, show_right_ui=False
        )
        camera = self._window.cam
        camera.type = mujoco.mjtCamera.mjCAMERA_TRACKING
        camera.trackbodyid = body.model.jnt_bodyid[0]
        camera.distance, camera.elevation = 5 * body.qpos[2], -20

    def show(self) -> None:
        if self._window.is_running():
            self._data.mocap_pos[:] = self._body.data.mocap_pos
            pose_for_drawing(self._body.model, self._data, self._body.qpos)
            self._window.sync()

    def close(self) -> None:
        self._window.close()
        time.sleep(0.3)  # the window's thread must let go of OpenGL before Python exits
