"""One robot in MuJoCo, with its own copy of the model so that faults can change it."""

from __future__ import annotations

import copy

import mujoco
import numpy as np

from surprise_monitor.sim.scene import BUMP_PERIOD


class Body:
    """A model, its data, and the ways to alter them."""

    def __init__(self, nominal: mujoco.MjModel) -> None:
        self._nominal = nominal
        self.model = copy.copy(nominal)
        self.data = mujoco.MjData(self.model)
        # MuJoCo builds a new view at each attribute access, which costs as much as the copy.
        self.qpos, self.qvel, self.ctrl = self.data.qpos, self.data.qvel, self.data.ctrl
        self._base, self._timestep = nominal.jnt_bodyid[0], nominal.opt.timestep
        self._dofs = nominal.jnt_dofadr[nominal.actuator_trnid[:, 0]]
        self._ground = [nominal.geom("floor").id, nominal.geom("bumps").id]
        self.trace, self._traced_feet = np.zeros((0, 0)), np.zeros(0, int)
        self._gain = self._day_gain = np.ones(nominal.nu)
        self._friction = self._day_friction = np.zeros(nominal.nu)

    def keep_trace(self, substeps: int, feet: list[int]) -> None:
        """Keep the last substeps' qpos, qvel, base acceleration, torques and forces on the feet."""
        self._traced_feet = np.array(feet, int)
        self.trace = np.tile(self._traced(), (substeps, 1))

    def _traced(self) -> np.ndarray:
        data = self.data
        mujoco.mj_rnePostConstraint(self.model, data)
        feet = data.cfrc_ext[self._traced_feet, 3:].ravel()
        return np.concatenate([self.qpos, self.qvel, data.qacc[:3], data.actuator_force, feet])

    def restart(self, qpos: np.ndarray) -> None:
        mujoco.mj_resetData(self.model, self.data)
        self.qpos[:] = qpos
        if len(self.trace):
            self.trace[:] = self._traced()

    def advance(self, target: np.ndarray, substeps: int) -> None:
        self.ctrl[:] = target
        if not self.trace.size:  # the usual case, and the rest would slow it by 2%
            mujoco.mj_step(self.model, self.data, substeps)
            return
        traced = min(len(self.trace), substeps)
        if traced < substeps:
            mujoco.mj_step(self.model, self.data, substeps - traced)
        for _ in range(traced):
            mujoco.mj_step(self.model, self.data)
            self.trace[:-1], self.trace[-1] = self.trace[1:], self._traced()

    def advance_late(
        self, previous: np.ndarray, target: np.ndarray, substeps: int, delay: float
    ) -> None:
        """Advance while the previous target holds for `delay` seconds, at most the whole step."""
        whole, share = divmod(min(delay / self._timestep, substeps), 1)
        if whole:
            self.advance(previous, int(whole))
        if whole < substeps:
            self.advance(target + share * (previous - target), 1)
        if whole + 1 < substeps:
            self.advance(target, substeps - int(whole) - 1)

    def kick(self, twist: np.ndarray) -> None:
        """Add a world-frame velocity. MuJoCo keeps the angular part in the base's frame."""
        rotation = np.empty(9)
        mujoco.mju_quat2Mat(rotation, self.qpos[3:7])
        self.qvel[:3] += twist[:3]
        self.qvel[3:6] += twist[3:] @ rotation.reshape(3, 3)

    def set_wrench(self, wrench: np.ndarray) -> None:
        self.data.xfrc_applied[self._base] = wrench

    def set_friction(self, friction: float) -> None:
        self.model.geom_friction[self._ground, 0] = friction

    def set_payload(self, share: float) -> None:
        added = share * self._nominal.body_subtreemass[self._base]
        self.model.body_mass[self._base] = self._nominal.body_mass[self._base] + added
        mujoco.mj_setConst(self.model, mujoco.MjData(self.model))

    def set_gain(self, gain: np.ndarray) -> None:
        self._gain = gain
        self._set_motors()

    def set_joint_friction(self, share: np.ndarray) -> None:
        self._friction = share * self._nominal.actuator_gainprm[:, 0]
        self._set_motors()

    def set_day(self, gain: np.ndarray, friction: np.ndarray) -> None:
        """Set what the motors have besides any fault. `friction` is in N m."""
        self._day_gain, self._day_friction = gain, friction
        self._set_motors()

    def _set_motors(self) -> None:
        gain, added = (self._gain * self._day_gain)[:, None], self._friction + self._day_friction
        self.model.actuator_gainprm[:] = self._nominal.actuator_gainprm * gain
        self.model.actuator_biasprm[:] = self._nominal.actuator_biasprm * gain
        self.model.dof_frictionloss[self._dofs] = self._nominal.dof_frictionloss[self._dofs] + added

    def set_roughness(self, height: float) -> None:
        bumps = self._ground[1]
        self.model.geom_contype[bumps] = self.model.geom_conaffinity[bumps] = height > 0
        # mj_setConst draws the body's flags from its geom's, so it may have switched them off.
        patch = self.model.geom_bodyid[bumps]
        self.model.body_contype[patch] = self.model.body_conaffinity[patch] = 1
        self.model.hfield_size[0, 2] = max(height, 1e-6)
        self.data.mocap_pos[0, 2] = 0 if height > 0 else -1

    def centre_bumps(self) -> None:
        self.data.mocap_pos[0, :2] = np.round(self.qpos[:2] / BUMP_PERIOD) * BUMP_PERIOD
