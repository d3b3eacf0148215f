from dataclasses import replace

import numpy as np
import onnxruntime
import pytest

from surprise_monitor import Monitor
from surprise_monitor.detector.threshold import Sensitivity
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.training.train import Settings, train


@pytest.mark.parametrize("kind", ["default", "paper", "no actions"])
def test_onnx_runtime_gives_the_monitors_scores_and_alarms(
    cli, model, paper_model, walk, limp, tmp_path, kind
):
    if kind == "no actions":
        model = train(
            [from_arrays({"obs": walk["obs"], "dones": walk["dones"]})], Settings(epochs=3)
        )
    model = paper_model.at(Sensitivity(100)) if kind == "paper" else replace(model)
    model.save(tmp_path / "model.npz")
    size = int(cli("export", tmp_path / "model.npz", "-o", tmp_path / "model.onnx").split()[-2])
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    obs, actions = (
        np.concatenate([limp[key][:250], walk[key][:350, :3]]) for key in ("obs", "actions")
    )
    obs[50, 0, 20], obs[70:73, 1], obs[100:106, 2], actions[120, 0] = np.nan, np.inf, np.nan, np.nan
    monitor, state, alarms = Monitor(model), np.zeros((3, size), np.float32), set()
    for step in range(len(obs)):
        inputs = {"observation": obs[step], "state": state}
        inputs |= {"action": actions[step]} if model.action.width else {}
        surprise, score, alarm, state = session.run(None, inputs)
        verdict = monitor.step(obs[step], actions[step])
        np.testing.assert_allclose(surprise[:, 0], verdict.surprise, atol=0.02, rtol=1e-3)
        np.testing.assert_allclose(score[:, 0], verdict.score, atol=2e-3, rtol=1e-3)
        assert alarm[:, 0].tolist() == verdict.alarm.tolist()
        alarms |= set(verdict.status)
    assert {"ok", "anomaly", "skipped"} <= alarms
