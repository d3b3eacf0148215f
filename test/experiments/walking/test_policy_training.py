import numpy as np


def test_policy_training_resumes_and_writes_a_policy_that_loads(cli, tmp_path):
    cli("policy", "-o", tmp_path, "--iterations", 1, "--episodes", 1)
    first = np.load(tmp_path / "policy.npz")["actor.0.weight"]
    printed = cli("policy", "-o", tmp_path, "--iterations", 2, "--episodes", 1)
    assert "iteration 1/2" in printed and "iteration 0/" not in printed
    assert not np.array_equal(first, np.load(tmp_path / "policy.npz")["actor.0.weight"])
