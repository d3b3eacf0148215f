"""The forecast's training, against plain calculations in torch and NumPy."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import silu

from surprise_monitor.detector.methods.default import DefaultMethod
from surprise_monitor.training.forecast.examples import Examples
from surprise_monitor.training.forecast.folding import folded
from surprise_monitor.training.forecast.network import Ensemble, Weights
from surprise_monitor.training.forecast.recipe import Recipe
from surprise_monitor.training.forecast.ridge import Ridge
from surprise_monitor.training.forecast.soap import Soap

MEMBERS, HIDDEN, WIDTH, SCORED = 3, 15, 5, [0, 2, 3, 4]
CHANNELS = WIDTH + 3  # with the memory's markers, of which the first is 1
REPEATERS = np.array([True, False, False, False])


def examples(rng, rows, days=0):
    memory = rng.standard_normal((rows, 3 * CHANNELS), np.float32)
    memory[:, WIDTH] = 1
    targets = memory[:, SCORED] + 0.3 * rng.standard_normal((rows, len(SCORED)), np.float32)
    fresh = (rng.random(targets.shape) < 0.5) | ~REPEATERS
    return Examples(memory, targets, fresh, rng.integers(days + 1, size=rows))


def stirred(found, rng, by):
    recipe = replace(Recipe.for_data(9000), members=MEMBERS, hidden=HIDDEN)
    network = Ensemble(recipe, found, REPEATERS, rng)
    for array in network.weights:
        array += rng.normal(0, by, array.shape)
    return network


def plain_forecast(weights, inputs, own=0):
    """Return each member's centre and log scale, and the matrix that mixes a row of misses."""
    summed = inputs @ weights.first.mT + weights.first_bias[:, None] + own
    hidden = silu(silu(summed[..., :HIDDEN]) @ weights.second.mT + weights.second_bias[:, None])
    centre, log_scale = (hidden @ weights.head.mT + weights.head_bias[:, None]).chunk(2, dim=-1)
    mixing = weights.mix[0] * torch.tensor(np.outer(~REPEATERS, ~REPEATERS)) + torch.eye(4)
    return centre + summed[..., HIDDEN:], log_scale, mixing.T


@pytest.mark.parametrize("days", [0, 4])
def test_the_loss_is_a_student_ts_and_its_slopes_agree_with_torch(days):
    rng = np.random.default_rng(0)
    found = examples(rng, 200, days)
    network, batch = stirred(found, rng, 0.25), found.rows(rng.integers(200, size=(MEMBERS, 64)))
    network.weights.head_bias[0, -1] += 2.5  # some scales reach their bound
    weights = Weights(*(torch.tensor(one, requires_grad=True) for one in network.weights))
    inputs, targets, fresh, day = map(torch.tensor, batch)
    own = torch.cat([torch.zeros(1, HIDDEN + 4), weights.days - weights.days.mean(0)])[day]
    centre, log_scale, mixing = plain_forecast(weights, inputs, own)
    assert 0 < (log_scale > 2.5).float().mean() < 0.2
    student, unit = (
        torch.distributions.StudentT(6, 0, scale) for scale in (log_scale.clamp(-4, 2.5).exp(), 1)
    )
    nll = unit.log_prob(torch.tensor(0)) - student.log_prob((targets - centre) @ mixing)
    loss = (nll * fresh).mean() - torch.linalg.slogdet(mixing)[1] / 4
    loss.backward()
    assert network.loss(batch) == pytest.approx(loss.item(), rel=1e-5)
    for slope, weight in zip(network.slopes(batch), weights, strict=True):
        assert slope.dtype == np.float32
        np.testing.assert_allclose(slope, weight.grad, atol=2e-6, rtol=1e-3)


def test_the_ridge_leaves_what_least_squares_on_the_visible_inputs_does():
    found = examples(np.random.default_rng(1), 20_000)
    visible = np.ones((3, CHANNELS), bool)
    visible[:, 0] = False
    seen = found.inputs[:, visible.ravel()].astype(float)
    expected = found.targets - seen @ np.linalg.lstsq(seen, found.targets, rcond=None)[0]
    ridge = Ridge(found, visible, 0.1)
    left = ridge.remainder(found)
    assert left.inputs.shape == (20_000, visible.sum() - 1)
    np.testing.assert_allclose(left.targets * ridge.miss, expected, atol=1e-4)
    np.testing.assert_allclose(ridge.miss, [1.04, 0.3, 0.3, 0.3], rtol=0.03)


def test_the_folded_network_is_the_mean_of_the_members_on_top_of_the_ridge():
    rng = np.random.default_rng(2)
    found = examples(rng, 500)
    memory, obs = found.inputs.copy(), np.zeros((500, WIDTH), np.float32)
    obs[:, SCORED] = found.targets
    ridge = Ridge(found, np.ones((3, CHANNELS), bool), 0.1)
    left = ridge.remainder(found)
    network = stirred(left, rng, 0.1)
    weights = Weights(*map(torch.tensor, network.weights))
    centre, log_scale, mixing = plain_forecast(weights, torch.tensor(left.inputs))
    expected = (torch.tensor(left.targets) - centre.mean(0)) @ mixing / log_scale.mean(0).exp()

    sizes = {"obs_mean": np.zeros(WIDTH), "action_mean": np.zeros(0)}
    method = DefaultMethod(sizes | folded(network, ridge, SCORED, WIDTH))
    forecast = method.forecast(memory)
    z = method.miss(obs, forecast) * np.exp(forecast.log_precision) * np.sqrt(6)
    np.testing.assert_allclose(z, expected, atol=1e-3)


def test_soap_solves_a_skewed_problem_that_its_plain_adam_cannot():
    rng = np.random.default_rng(3)
    left, right = (np.linalg.qr(rng.normal(size=(n, n)))[0] * np.logspace(0, -1, n) for n in (6, 9))
    left, right, best = left @ left.T, right @ right.T, rng.normal(size=(6, 9))
    stack, matrix = np.zeros((1, 6, 9), np.float32), np.zeros((6, 9), np.float32)
    optimiser = Soap([stack, matrix], weight_decay=0)
    for step in range(300):
        slopes = [np.float32(left @ (one - best) @ right) for one in (stack, matrix)]
        optimiser.step(slopes, 0.1 * (1 - step / 300))
    assert np.abs(stack - best).max() < 0.02 and np.abs(matrix - best).max() > 0.3


def test_the_default_method_needs_no_torch():
    code = "import sys, surprise_monitor.training.train; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
