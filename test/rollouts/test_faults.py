import mujoco
import numpy as np
import pytest

from surprise_monitor.experiments.collection import Plan, simulate
from surprise_monitor.rollouts.faults import CATALOGUE, Fault
from surprise_monitor.rollouts.loop import Rollout
from surprise_monitor.sim.environment import MujocoEnvironment


@pytest.mark.parametrize("kind", CATALOGUE)
def test_each_fault_changes_the_run_from_its_onset_and_ends(go2, kind):
    def run(fault):
        rollout = Rollout(MujocoEnvironment(go2, 2, seed=3))
        frames = [rollout.step() for _ in range(50)]
        if fault:
            rollout.faults.start(fault, robot=1)
        frames += [rollout.step() for _ in range(60)]
        return (
            rollout.env,
            np.array([f.obs for f in frames]),
            np.array([f.disturbed for f in frames]),
        )

    _, nominal, _ = run(None)
    env, faulty, disturbed = run(Fault(kind, severity=1.0, duration=0.8))
    np.testing.assert_array_equal(faulty[:50], nominal[:50])
    np.testing.assert_array_equal(faulty[:, 0], nominal[:, 0])
    assert np.abs(faulty[50:, 1] - nominal[50:, 1]).max() > 0.01
    assert disturbed[50, 1] and not disturbed[90:].any() and not disturbed[:, 0].any()
    for field in ("body_mass", "actuator_gainprm", "dof_frictionloss", "geom_contype"):
        np.testing.assert_array_equal(*(getattr(body.model, field) for body in env.bodies))


def test_a_shove_gives_the_impulse_that_it_states(go2):
    def momentum(fault):
        rollout = Rollout(MujocoEnvironment(go2, 1))
        body = rollout.env.bodies[0]
        body.qpos[2] = 5  # in the air, only the shove acts sideways
        rollout.faults.start(fault)
        for _ in range(15):
            rollout.step()
        mujoco.mj_forward(body.model, body.data)
        mujoco.mj_subtreeVel(body.model, body.data)
        return body.data.subtree_linvel[1, 1]

    change = momentum(Fault("shove", 1, direction=(0, 1, 0))) - momentum(Fault("shove", 0))
    assert change == pytest.approx(0.15 * 9.81 * 0.2, rel=0.05)


@pytest.mark.parametrize("day", [0, 7])
def test_the_feet_meet_uneven_ground_on_any_day(go2, day):
    flat, bumpy = (
        simulate(Plan(go2, 1, 100, 3, fault=fault, onset=(1, 1), day=day))[0]["obs"]
        for fault in (Fault("uneven_ground", 1e-3), Fault("uneven_ground", 1.0))
    )
    assert np.array_equal(flat[:50], bumpy[:50]) and np.abs(flat - bumpy).max() > 1
