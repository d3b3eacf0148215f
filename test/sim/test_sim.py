import mujoco
import numpy as np
import pytest
import torch
import yaml
from scipy.spatial.transform import Rotation

from surprise_monitor import InputError
from surprise_monitor.experiments.collection import Plan, collect_arrays, simulate
from surprise_monitor.experiments.walking.quality import measure_walking
from surprise_monitor.parallel import Workers
from surprise_monitor.rollouts.faults import CATALOGUE, Fault
from surprise_monitor.rollouts.loop import Rollout
from surprise_monitor.rollouts.policy import Policy, read_policy
from surprise_monitor.sim.environment import MujocoEnvironment
from surprise_monitor.sim.frames import to_base_frame
from surprise_monitor.sim.robot import load_robot
from surprise_monitor.sim.robot_description import BUILT_IN


def test_the_go2_has_the_papers_layout_and_follows_commands(go2, walk):
    assert (walk["obs"].shape[-1], walk["actions"].shape[-1]) == (48, 12)
    np.testing.assert_array_equal(walk["obs"][1:900, :, 36:], walk["actions"][:899])
    quality = measure_walking(go2, 32, seed=9)
    assert quality.falls == 0
    assert quality.velocity_error < 0.15


def test_the_go2_matches_unitrees_own_model(go2, root):
    if not (path := root.parent / "shared" / "unitree" / "go2.xml").exists():
        pytest.skip("Unitree's model is not beside this checkout")
    theirs, ours = (mujoco.MjModel.from_xml_path(str(file)) for file in (path, go2.mjcf))
    for name in go2.joints:
        np.testing.assert_allclose(ours.joint(name).range, theirs.joint(name).range, atol=1e-3)
        for field in ("mass", "pos", "ipos"):
            links = (getattr(m.body(name.removesuffix("_joint")), field) for m in (ours, theirs))
            np.testing.assert_allclose(*links, atol=1e-3)


@pytest.mark.parametrize("name", ["g1_12dof", "h1_10dof"])
def test_unitrees_recurrent_policies_walk_from_a_robot_file(root, name):
    robot = load_robot(root / "benchmarks" / "robots" / f"{name}.yaml")
    if not robot.mjcf.exists():
        pytest.skip("Unitree's robots are not beside this checkout")
    quality = measure_walking(robot, 4, seed=9)
    assert (quality.falls, quality.velocity_error < 0.3) == (0, True)


def test_rotation_into_the_base_frame_agrees_with_scipy():
    rotations, vectors = Rotation.random(9, 0), np.random.default_rng(0).normal(size=(9, 3))
    found = to_base_frame(np.roll(rotations.as_quat(), 1, axis=1), vectors)
    np.testing.assert_allclose(found, rotations.inv().apply(vectors))


@pytest.mark.parametrize("cell", [torch.nn.LSTM, torch.nn.GRU])
def test_recurrent_policies_agree_with_torch(saved, cell):
    layers = torch.nn.Sequential(torch.nn.Linear(8, 6), torch.nn.ELU(), torch.nn.Linear(6, 2))
    network = torch.nn.ModuleDict({"memory": cell(5, 8), "actor": layers}).requires_grad_(False)
    inputs = torch.randn(10, 3, 5)
    policy = Policy(read_policy(saved(dict(network.state_dict()))), "policy", 5, 2, 3)
    expected = network.actor(network.memory(inputs)[0])
    np.testing.assert_allclose([policy(x) for x in inputs.numpy()], expected, atol=1e-5)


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


def test_collection_depends_on_the_seed_and_not_on_the_number_of_workers(go2):
    plan = Plan(go2, 20, 30, seed=4, fault=Fault("payload"), onset=(0.2, 0.4))
    (one, labels), (two, same_labels) = (collect_arrays(plan, Workers(n)) for n in (1, 2))
    np.testing.assert_array_equal(one["obs"], two["obs"])
    assert labels == same_labels
    assert [one["fault_active"][:, f["env"]].argmax() for f in labels] == [
        f["step"] for f in labels
    ]
    assert not np.array_equal(
        one["obs"], collect_arrays(Plan(go2, 20, 30, seed=5), Workers(1))[0]["obs"]
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"policy_inputs": {"joint_pos": 1}}, "takes 45 inputs .* has 12 and 12"),
        ({"policy_inputs": {"lidar": 1}}, "unknown policy input 'lidar'"),
        ({"joints": {"tail": {"pose": 0, "kp": 1, "kd": 1}}}, "no joint tail"),
        ({"mjcf": "absent.xml"}, "cannot build a scene"),
        ({"timestep": 0.003}, "does not divide"),
        ({"hieght": 1}, "unknown key hieght"),
    ],
)
def test_a_bad_robot_file_names_its_fault(go2, tmp_path, change, cause):
    content = yaml.safe_load(BUILT_IN["go2"].read_text())
    content |= {"mjcf": str(go2.mjcf), "policy": str(go2.policy)} | change
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    with pytest.raises(InputError, match=cause):
        simulate(Plan(load_robot(tmp_path / "mine.yaml"), 1, 2, 0))


def test_policy_training_resumes_and_writes_a_policy_that_loads(cli, tmp_path):
    cli("policy", "-o", tmp_path, "--iterations", 1, "--episodes", 1)
    first = np.load(tmp_path / "policy.npz")["actor.0.weight"]
    printed = cli("policy", "-o", tmp_path, "--iterations", 2, "--episodes", 1)
    assert "iteration 1/2" in printed and "iteration 0/" not in printed
    assert not np.array_equal(first, np.load(tmp_path / "policy.npz")["actor.0.weight"])


@pytest.mark.parametrize("day", [0, 7])
def test_the_feet_meet_uneven_ground_on_any_day(go2, day):
    flat, bumpy = (
        simulate(Plan(go2, 1, 100, 3, fault=fault, onset=(1, 1), day=day))[0]["obs"]
        for fault in (Fault("uneven_ground", 1e-3), Fault("uneven_ground", 1.0))
    )
    assert np.array_equal(flat[:50], bumpy[:50]) and np.abs(flat - bumpy).max() > 1
