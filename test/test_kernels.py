"""The maths, against calculations that share no code with it."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from surprise_monitor import Monitor
from surprise_monitor.detector.history import History
from surprise_monitor.detector.leaky_sum import leaky_sum
from surprise_monitor.detector.paper_kernel import PaperKernel
from surprise_monitor.training.paper import PaperNetwork


@pytest.fixture(scope="module")
def steps(model, walk):
    history = History(model.arrays, model.kernel.memory_decay, 1)
    stretch = history.advance(walk["obs"][:60, :1], walk["actions"][:60, :1], np.ones((60, 1), int))
    return stretch.memory[1:, 0], stretch.obs[1:, 0]


@given(st.integers(1, 150), st.integers(1, 3), st.sampled_from([4, 1500]), st.integers(0, 99))
def test_leaky_sums_equal_the_plain_recursion(length, robots, width, seed):
    rng, decay = np.random.default_rng(seed), np.array([[0], [0.9]], np.float32)
    sums = rng.standard_normal((length + 1, robots, 2, width), np.float32)
    held, cleared = rng.random((2, length, robots)) < 0.03
    expected = sums.astype(float)
    for t, n in np.ndindex(length, robots):
        before = 0 if cleared[t, n] else expected[t, n]
        expected[t + 1, n] = before if held[t, n] else expected[t + 1, n] + decay * before
    leaky_sum(sums, decay, held, cleared)
    np.testing.assert_allclose(sums, expected, atol=1e-4)


def test_default_surprise_is_the_student_t_likelihood_of_a_plain_network(model, steps):
    memory, obs = (array.astype(float) for array in steps)
    a = model.arrays
    hidden = memory @ a["hidden0_weight"]
    hidden = hidden / (1 + np.exp(-hidden)) @ a["hidden1_weight"] + a["hidden1_bias"]
    head = hidden / (1 + np.exp(-hidden)) @ a["head_weight"] + a["head_bias"]
    centre, log_precision = np.hsplit(head, 2)
    scale = np.exp(-log_precision.clip(*a["log_precision_range"])) / np.sqrt(6)
    density = stats.t.logpdf(obs @ a["mix"], 6, centre + memory @ a["linear"], scale).sum(axis=1)
    expected = -density - np.linalg.slogdet(a["mix"][model.scored])[1]
    found = model.kernel.compare(steps[1], model.kernel.forecast(steps[0]))[0]
    np.testing.assert_allclose(found, expected, atol=0.02)


def test_the_forecasts_slope_equals_finite_differences(model, steps):
    memory = steps[0][20].astype(float)
    nudges = 1e-5 * np.eye(len(memory))
    above, below = (model.kernel.forecast(memory + sign * nudges)[0] for sign in (1, -1))
    found = model.kernel.centre_slope(memory[None])[0]
    np.testing.assert_allclose(found, (above - below).T / 2e-5, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("obs", "actions", "count"), [(48, 12, 173_408), (123, 37, 237_558), (69, 19, 191_370)]
)
def test_the_papers_network_has_the_papers_size_and_numpy_agrees_with_torch(obs, actions, count):
    torch.manual_seed(0)
    network = PaperNetwork(obs, actions).requires_grad_(False)
    assert sum(parameter.numel() for parameter in network.parameters()) == count
    for parameter in network.parameters():
        parameter += 0.3 * torch.randn_like(parameter)
    inputs, targets = torch.randn(20, obs + actions), torch.randn(20, obs)
    sizes = {"obs_mean": obs, "obs_gain": obs, "action_mean": actions, "action_gain": actions}
    kernel = PaperKernel(network.arrays() | {name: np.ones(size) for name, size in sizes.items()})
    found = kernel.compare(targets.numpy(), kernel.forecast(np.pad(inputs, ((0, 0), (0, 3)))))[0]
    mean, log_variance = (tensor.numpy() for tensor in network(inputs))
    assert (log_variance.min(), log_variance.max()) == (-10, 2)
    density = stats.norm.logpdf(targets, mean, np.exp(log_variance / 2)).sum(axis=1)
    np.testing.assert_allclose(found, -density - obs / 2 * np.log(2 * np.pi), rtol=1e-3)


def test_the_papers_surprise_at_a_step_is_given_the_step_before(paper_model, walk):
    obs, actions, a = walk["obs"][:3, 0], walk["actions"][:3, 0], paper_model.arrays
    monitor = Monitor(paper_model)
    found = [monitor.step(*step).surprise for step in zip(obs, actions, strict=True)]
    z = (obs - a["obs_mean"]) * a["obs_gain"]
    inputs = np.r_[z[1], (actions[1] - a["action_mean"]) * a["action_gain"], 1, 1, 1]
    mean, log_variance = paper_model.kernel.forecast(inputs)
    expected = 0.5 * np.sum(log_variance + (z[2] - mean) ** 2 / np.exp(log_variance))
    assert np.isnan(found[0])
    assert found[2] == pytest.approx(expected, rel=1e-4)
