import mujoco
import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from surprise_monitor import InputError
from surprise_monitor.experiments.collection import Plan, simulate
from surprise_monitor.experiments.walking.quality import measure_walking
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
