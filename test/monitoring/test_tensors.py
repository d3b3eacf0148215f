"""`Monitor.step` on torch tensors. The lazy device stands in for a GPU where there is none."""

import numpy as np
import pytest
import torch
from torch._lazy import mark_step, ts_backend

from surprise_monitor import InputError, Monitor


@pytest.fixture(scope="module", params=["cpu", "cuda" if torch.cuda.is_available() else "lazy"])
def device(request):
    if request.param == "lazy":
        ts_backend.init()  # its tensors, like CUDA's, refuse to mix with others or to be arrays
    return torch.device(request.param)


def test_tensors_stay_on_their_device_and_give_the_verdicts_of_arrays(model, limp, device):
    ours, theirs = Monitor(model, latch=True), Monitor(model, latch=True)
    obs = torch.zeros(3, 48, device=device, dtype=torch.float64)
    seen = set()
    for step in range(140, 180):
        arrays = limp["obs"][step].copy(), limp["actions"][step]
        arrays[0][1:, 20] += 50 * (150 < step < 160)
        obs.copy_(torch.from_numpy(arrays[0]).to(device))  # Isaac Lab fills one tensor again
        action = torch.tensor(arrays[1], requires_grad=True).to(device)
        found, expected = ours.step(obs, action), theirs.step(*arrays)
        if device.type == "lazy":
            mark_step()
        assert {tensor.device.type for tensor in found[:3]} == {device.type}
        assert found.alarm.dtype == torch.bool and not found.score.requires_grad
        np.testing.assert_allclose(found.score.cpu(), expected.score, 1e-3, 1e-3)
        assert found.alarm.tolist() == expected.alarm.tolist()
        assert list(found.status) == list(expected.status) and found.fault == expected.fault
        seen |= {*found.status, *found.fault}
        if step == 170:
            ours.reset(torch.tensor([False, True, False]).to(device))
            theirs.reset([False, True, False])
    assert seen >= {"ok", "anomaly", "skipped", "out_of_range"}


def test_one_robots_tensor_gives_plain_numbers_and_a_wrong_one_is_refused(model, walk, device):
    monitor = Monitor(model)
    obs, actions = (torch.from_numpy(walk[key][:2, 0]).to(device) for key in ("obs", "actions"))
    verdicts = [monitor.step(*pair) for pair in zip(obs, actions, strict=True)]
    assert verdicts[1].status == "ok" and isinstance(verdicts[1].score, float)
    with pytest.raises(InputError, match="expected 48 channels, found 47"):
        Monitor(model).step(obs[:, 1:], actions)
    with pytest.raises(InputError, match="model trained without actions"):
        Monitor(model).step(obs)
