import numpy as np
import pytest
import torch

from surprise_monitor.rollouts.policy import Policy, read_policy


@pytest.mark.parametrize("cell", [torch.nn.LSTM, torch.nn.GRU])
def test_recurrent_policies_agree_with_torch(saved, cell):
    layers = torch.nn.Sequential(torch.nn.Linear(8, 6), torch.nn.ELU(), torch.nn.Linear(6, 2))
    network = torch.nn.ModuleDict({"memory": cell(5, 8), "actor": layers}).requires_grad_(False)
    inputs = torch.randn(10, 3, 5)
    policy = Policy(read_policy(saved(dict(network.state_dict()))), "policy", 5, 2, 3)
    expected = network.actor(network.memory(inputs)[0])
    np.testing.assert_allclose([policy(x) for x in inputs.numpy()], expected, atol=1e-5)
