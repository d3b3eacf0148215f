"""The parts of the Isaac Lab bridge that need no Isaac Lab. `test/isaac` has the rest."""

import numpy as np
import pytest
import torch
from rsl_rl.models import MLPModel, RNNModel
from rsl_rl.modules import MLP
from tensordict import TensorDict

from surprise_monitor import InputError
from surprise_monitor.bridges.isaac_policy import load_policy
from surprise_monitor.nodes.isaac.interpreter import without_ros
from surprise_monitor.nodes.shared import distros

OLD_NAMES = {
    "mlp.": "actor.",
    "rnn.rnn.": "memory_a.rnn.",
    "obs_normalizer.": "actor_obs_normalizer.",
}


@pytest.mark.parametrize("kind", [MLPModel, RNNModel])
@pytest.mark.parametrize("saved_as", ["rsl-rl 5", "older", "exported"])
def test_a_saved_policy_acts_as_rsl_rls_own_does(tmp_path, kind, saved_as):
    torch.manual_seed(0)
    series = [TensorDict({"policy": 3 * torch.randn(4, 7) + 2}, [4]) for _ in range(5)]
    actor = kind(
        series[0], {"actor": ["policy"]}, "actor", 3, hidden_dims=[16, 8], obs_normalization=True
    )
    actor.update_normalization(series[0])
    state, path = actor.eval().state_dict(), tmp_path / "policy.pt"
    if saved_as == "exported":
        torch.jit.script(actor.as_jit()).save(path)
    elif saved_as == "older":
        for new, old in OLD_NAMES.items():
            state = {key.replace(new, old): value for key, value in state.items()}
        torch.save({"model_state_dict": state | {"critic.0.bias": torch.ones(1)}}, path)
    else:
        torch.save({"actor_state_dict": state, "infos": None}, path)
    policy, done = load_policy(path, 7, 3, 4, "elu"), np.array([False, True, False, False])
    policy.reset(np.ones(4, bool))
    for obs in series:
        np.testing.assert_allclose(policy(obs["policy"].numpy()), actor(obs).detach(), atol=1e-5)
        policy.reset(done)
        with torch.no_grad():
            actor.reset(torch.from_numpy(done))
    with pytest.raises(InputError, match="9"):
        load_policy(path, 9, 3, 4, "elu")


def test_a_checkpoint_with_a_state_dependent_spread_acts_by_its_means(tmp_path):
    actor, obs = MLP(7, [2, 3], [16], "elu"), torch.randn(4, 7)
    state = {f"actor.{key}": value for key, value in actor.state_dict().items()}
    torch.save({"model_state_dict": state}, tmp_path / "policy.pt")
    policy = load_policy(tmp_path / "policy.pt", 7, 3, 4, "elu")
    np.testing.assert_allclose(policy(obs.numpy()), actor(obs)[..., 0, :].detach(), atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "outputs", "options", "cause"),
    [(RNNModel, 3, {"rnn_num_layers": 2}, "several recurrent"), (MLPModel, 6, {}, "two numbers")],
)
def test_a_checkpoint_that_only_torch_can_run_points_to_the_export(
    tmp_path, kind, outputs, options, cause
):
    obs = TensorDict({"policy": torch.zeros(4, 7)}, [4])
    actor = kind(obs, {"actor": ["policy"]}, "actor", outputs, hidden_dims=[8], **options)
    torch.save({"actor_state_dict": actor.state_dict()}, tmp_path / "model.pt")
    with pytest.raises(InputError, match=f"{cause}.*exported/"):
        load_policy(tmp_path / "model.pt", 7, 3, 4, "elu")
    torch.jit.script(actor.as_jit()).save(tmp_path / "policy.pt")
    exported = load_policy(tmp_path / "policy.pt", 7, outputs, 4, "elu")
    np.testing.assert_allclose(exported(obs["policy"].numpy()), actor(obs).detach(), atol=1e-5)


def test_a_checkpoint_that_holds_more_than_tensors_is_not_loaded(tmp_path):
    torch.save({"model_state_dict": {}, "infos": tmp_path}, tmp_path / "policy.pt")
    with pytest.raises(InputError, match="plain tensors"):
        load_policy(tmp_path / "policy.pt", 7, 3, 1, "elu")


def test_isaacs_python_does_not_see_the_system_ros():
    sourced = {
        "AMENT_PREFIX_PATH": "/ws/install/a:/opt/ros/humble",
        "PYTHONPATH": "/opt/ros/humble/lib/python3.10/site-packages:/my/tasks",
        "LD_LIBRARY_PATH": "/opt/ros/humble/lib",
        "ROS_DOMAIN_ID": "7",
        "_ROS_WHEELS_BOOTSTRAP_COMPLETE": "1",
    }
    assert without_ros(sourced) == {"PYTHONPATH": "/my/tasks", "ROS_DOMAIN_ID": "7"}


@pytest.mark.skipif(not distros.runs_on_wheels(), reason="rclpy is a system ROS's own")
@pytest.mark.parametrize(
    ("sourced", "installed", "domain", "refused"),
    [
        ("humble", "humble", "7", True),
        ("", "humble", "", True),
        ("", "humble", "7", False),
        ("jazzy", "jazzy", "", False),
    ],
)
def test_the_wheels_do_not_start_where_humble_would_hear_them(
    monkeypatch, tmp_path, sourced, installed, domain, refused
):
    (tmp_path / installed).mkdir()
    monkeypatch.setattr(distros, "INSTALLS", tmp_path)
    monkeypatch.setenv("ROS_DISTRO", sourced)
    monkeypatch.setenv("ROS_DOMAIN_ID", domain)
    assert distros.endangered_distro() == "Humble" * refused
