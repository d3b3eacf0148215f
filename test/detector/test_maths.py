"""The maths, against calculations that share no code with it."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from surprise_monitor import Monitor
from surprise_monitor.detector.engine import Engine
from surprise_monitor.detector.methods.paper import PaperMethod
from surprise_monitor.detector.stretch import Stretch
from surprise_monitor.training.paper import PaperNetwork
from surprise_monitor.training.runs import PowerUp
from surprise_monitor.training.steps import remembered


@pytest.fixture(scope="module")
def steps(model, walk):
    run = PowerUp(walk["obs"][:50, 0], walk["actions"][:50, 0], np.ones(50, int))
    return next(remembered(run, model.arrays, model.detector.method.memory_decay))[::-1]


@given(st.integers(1, 150), st.integers(1, 3), st.sampled_from([3, 1500]), st.integers(0, 99))
def test_every_engines_recurrences_equal_the_plain_ones(length, robots, width, seed):
    rng, decay = np.random.default_rng(seed), np.resize(np.float32([0, 0.5, 0.9]), width)
    adds = rng.standard_normal((length, robots, width), np.float32)
    goes_on = (rng.random(adds.shape) > 0.1).astype("f4")
    when, clear = rng.random((2, length, robots, 1)) < [[[[0.97]]], [[[0.03]]]]
    expected, state = np.zeros((5, *adds.shape)), np.zeros((4, robots, width))
    for t, n in np.ndindex(length, robots):
        leaky, streak, count, latest = state[:, n]
        expected[4, t, n] = latest
        leaky *= not clear[t, n]
        count[:] = count * (not clear[t, n]) + when[t, n]
        streak[:] = (streak * decay + adds[t, n]) * goes_on[t, n]
        if when[t, n]:
            leaky[:], latest[:] = leaky * decay + adds[t, n], adds[t, n]
        expected[:4, t, n] = state[:, n]

    def run(ops, add, goes, now, afresh):
        return np.broadcast_arrays(
            ops.leaky("leaky", add, decay, now, afresh),
            ops.streak("streak", add, decay, goes),
            ops.count("count", ops.number(now), afresh),
            ops.latest("latest", add, now),
            ops.previous("previous", add, now),
        )

    kept, found, inputs = {}, [], (adds, goes_on, when, clear)
    for part in filter(len, np.split(np.arange(length), [rng.integers(length)])):
        rows = (array[part].reshape(len(part) * robots, -1) for array in inputs)
        found.append(run(Stretch(kept, len(part), robots), *rows))
    np.testing.assert_allclose(np.hstack(found).reshape(expected.shape), expected, atol=1e-4)
    ops = Engine()
    for t in range(length):
        single = run(ops, adds[t, 0], goes_on[t, 0], when.item(t, 0, 0), clear.item(t, 0, 0))
        np.testing.assert_allclose(single, expected[:, t, 0], atol=1e-4)


def test_default_surprise_is_the_student_t_likelihood_of_a_plain_network(model, steps, walk):
    memory, obs = (array.astype(float) for array in steps)
    a = model.arrays
    hidden = memory @ a["hidden0_weight"]
    hidden = hidden / (1 + np.exp(-hidden)) @ a["hidden1_weight"] + a["hidden1_bias"]
    head = hidden / (1 + np.exp(-hidden)) @ a["head_weight"] + a["head_bias"]
    centre, log_precision = np.hsplit(head, 2)
    scale = np.exp(-log_precision.clip(*a["log_precision_range"])) / np.sqrt(6)
    density = stats.t.logpdf(obs @ a["mix"], 6, centre + memory @ a["linear"], scale).sum(axis=1)
    expected = -density - np.linalg.slogdet(a["mix"][model.scored])[1]
    monitor = Monitor(model)  # the condition corrects nothing in its first second
    found = [monitor.step(walk["obs"][t, 0], walk["actions"][t, 0]).surprise for t in range(50)][1:]
    np.testing.assert_allclose(found, expected, atol=0.02)


def test_the_forecasts_slope_equals_finite_differences(model, steps):
    memory = steps[0][20].astype(float)
    nudges = 1e-5 * np.eye(len(memory))
    above, below = (model.detector.method.forecast(memory + sign * nudges)[0] for sign in (1, -1))
    found = model.detector.method.centre_slope(memory[None])[0]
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
    method = PaperMethod(network.arrays() | {name: np.ones(size) for name, size in sizes.items()})
    found = method.nll(targets.numpy(), method.forecast(np.pad(inputs, ((0, 0), (0, 3))))).sum(1)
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
    mean, log_precision = paper_model.detector.method.forecast(inputs)
    log_variance = -2 * log_precision
    expected = 0.5 * np.sum(log_variance + (z[2] - mean) ** 2 / np.exp(log_variance))
    assert np.isnan(found[0])
    assert found[2] == pytest.approx(expected, rel=1e-4)
