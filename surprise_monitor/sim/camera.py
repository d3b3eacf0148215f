"""Draw a robot in software, with no display or GPU."""

from __future__ import annotations

import mujoco
import numpy as np

from surprise_monitor.errors import InputError
from surprise_monitor.sim.scene import pose_for_drawing

_BEARING, _ELEVATION = 130, -32  # degrees from the first heading: from the front, side and above
_AIM = 0.85  # of the base's height, so that the feet are in the picture


class Camera:
    """It follows the base from a fixed bearing, `distance` metres away."""

    def __init__(self, model: mujoco.MjModel, size: tuple[int, int], distance: float) -> None:
        try:
            from mujoco.osmesa import GLContext

            self._window = GLContext(*size)
        except (ImportError, AttributeError, RuntimeError, OSError):
            raise InputError(
                "drawing the robot needs OSMesa; install it, as with `apt install libosmesa6`, "
                "leave PYOPENGL_PLATFORM unset, or give --footage"
            ) from None
        self._window.make_current()
        model.vis.global_.offwidth, model.vis.global_.offheight = size
        # Drawing in software is slow, so there are no shadows, no smoothing and few facets.
        model.vis.quality.offsamples, model.vis.quality.shadowsize = 0, 0
        model.vis.quality.numslices, model.vis.quality.numstacks = 16, 6
        model.vis.quality.numquads = 1
        model.vis.headlight.ambient[:] = 0.3
        self._model, self._data = model, mujoco.MjData(model)
        self._scene, self._view = mujoco.MjvScene(model, 2000), mujoco.MjvCamera()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
        self._view.distance, self._view.elevation = distance, _ELEVATION
        self._frame, self._placed = np.empty((size[1], size[0], 3), np.uint8), False

    def picture(self, qpos: np.ndarray) -> np.ndarray:
        model, data, view = self._model, self._data, self._view
        pose_for_drawing(model, data, qpos)
        if not self._placed:
            view.azimuth = np.degrees(2 * np.arctan2(qpos[6], qpos[3])) + _BEARING
            view.lookat[:], self._placed = qpos[:3] * [1, 1, _AIM], True
        view.lookat[:2] = qpos[:2]
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(model, data, mujoco.MjvOption(), None, view, everything, self._scene)
        area = mujoco.MjrRect(0, 0, *self._frame.shape[1::-1])
        mujoco.mjr_render(area, self._scene, self._context)
        mujoco.mjr_readPixels(self._frame, None, area, self._context)
        return self._frame[::-1]

    def close(self) -> None:
        self._context.free()
        self._window.free()
