import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surprise_monitor import InputError, Monitor
from surprise_monitor.detector.alarm import STATUS_NAMES
from surprise_monitor.detector.model import HEADER_KEY
from surprise_monitor.monitoring.batch import BatchScorer
from surprise_monitor.recordings.arrays import links_of


def run(monitor, arrays, env=0, steps=slice(None)):
    pairs = zip(arrays["obs"][steps, env], arrays["actions"][steps, env], strict=True)
    return [monitor.step(*pair) for pair in pairs]


def test_nominal_walking_is_ok_and_a_weak_knee_is_found_and_located(model, limp):
    verdicts = run(Monitor(model), limp)
    assert [v.status for v in verdicts[:150]] == ["warming_up"] + ["ok"] * 149
    assert verdicts[100].channels == ()
    first = next(step for step, v in enumerate(verdicts) if v.status == "anomaly")
    assert 150 < first < 175
    assert verdicts[first].channels[0] == "joint_pos.RL_calf_joint"
    assert {v.fault for v in verdicts[first:]} <= {"weak_motor", "unknown"}


@given(seed=st.integers(0, 10_000), paper=st.booleans())
def test_one_robot_a_batch_and_a_whole_series_agree_on_damaged_input(
    model, paper_model, limp, seed, paper
):
    model, rng = paper_model if paper else model, np.random.default_rng(seed)
    obs, actions = limp["obs"][100:200].copy(), limp["actions"][100:200].copy()
    obs[rng.random(obs.shape) < 3e-4], actions[rng.random(actions.shape) < 1e-3] = np.nan, np.inf
    times = 0.02 * np.cumsum(rng.choice([1, 0, 3, 20, -50], 100, p=[0.96, 0.01, 0.01, 0.01, 0.01]))
    whole = BatchScorer(model, 3).score(obs, actions, np.tile(links_of(times, 0.02)[:, None], 3))
    single, batch = Monitor(model), Monitor(model)
    for step, time in enumerate(times):
        one = single.step(obs[step, 2], actions[step, 2], time)
        many = batch.step(obs[step], actions[step], time)
        assert one.status == many.status[2] == STATUS_NAMES[whole.status[step, 2]]
        assert one.alarm == many.alarm[2] == whole.alarm[step, 2]
        np.testing.assert_allclose(
            [one.score, many.score[2]], whole.score[step, 2], atol=2e-3, rtol=1e-3
        )
        if one.status == "anomaly":
            assert one.channels[0] == many.channels[2][0] == whole.finding[step, 2].channels[0]


def test_lost_steps_raise_no_anomaly(model, walk):
    rng = np.random.default_rng(0)
    for env in range(7):
        monitor = Monitor(model)
        kept = np.flatnonzero(rng.random(1000) > 0.04)
        seen = [monitor.step(walk["obs"][t, env], walk["actions"][t, env], t * 0.02) for t in kept]
        assert "anomaly" not in {verdict.status for verdict in seen}
        assert np.mean([verdict.status == "ok" for verdict in seen]) > 0.9


def test_reset_touches_only_the_robots_in_its_mask_and_releases_their_latch(model, limp, walk):
    monitor = Monitor(model, latch=True)
    assert run(monitor, limp, slice(None))[-1].alarm.all()
    monitor.reset([True, False, True])
    after = run(monitor, walk, slice(3), slice(200))
    assert list(after[0].status) == ["skipped", "anomaly", "skipped"]
    assert list(after[-1].status) == ["ok", "anomaly", "ok"]


@pytest.mark.parametrize(
    ("obs", "action", "cause"),
    [
        (np.zeros(47), np.zeros(12), "expected 48 channels, found 47"),
        (np.zeros(48), np.zeros(11), "expected 12 channels, found 11"),
        (np.zeros(48), None, "model trained without actions"),
        (np.zeros((2, 48)), np.zeros((3, 12)), "the action has shape"),
        (np.zeros((1, 2, 48)), np.zeros(12), "must be"),
        (["a"] * 48, np.zeros(12), "arrays of numbers"),
    ],
)
def test_bad_arguments_name_their_cause(model, obs, action, cause):
    with pytest.raises(InputError, match=cause):
        Monitor(model).step(obs, action)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30, 2.146e9])
def test_a_bad_value_costs_two_steps_and_poisons_nothing(model, walk, value):
    obs = walk["obs"].copy()
    obs[50, 0, 20] = value
    statuses = [v.status for v in run(Monitor(model), walk | {"obs": obs}, steps=slice(200))]
    assert statuses[49:] == ["ok", "skipped", "skipped"] + ["ok"] * 148


def test_levels_can_be_chosen_at_load(go2, walk):
    def last(**choice):
        return run(Monitor.load(go2.monitor, **choice), walk, steps=slice(50))[-1]

    assert last(preset="conservative").score > last().score > last(preset="aggressive").score
    assert last(false_alarms_per_hour=5).score == last(preset="conservative").score
    assert last(surprise_threshold=500.0).score < 0.2
    with pytest.raises(InputError, match="always ring"):
        last(surprise_threshold=-1000.0)


def header_with(**changes):
    def damage(arrays):
        header = json.loads(arrays[HEADER_KEY].tobytes()) | changes
        arrays[HEADER_KEY] = np.frombuffer(json.dumps(header).encode(), "u1")

    return damage


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda arrays: arrays.pop("mix"), "lacks 'mix'"),
        (lambda arrays: arrays.pop("motors"), "motors"),
        (lambda arrays: arrays.pop(HEADER_KEY), "is not a model"),
        (lambda arrays: arrays["linear"].fill(np.nan), "linear holds values that are not finite"),
        (lambda arrays: arrays.update(linear=arrays["linear"][1:]), "cannot use model"),
        (lambda arrays: arrays.update(mix=np.array([{}])), "allow_pickle"),
        (header_with(version=99), "version 99"),
        (header_with(method="magic"), "unknown method"),
        (header_with(scored=[400]), "cannot use model"),
        (header_with(dt=0), "step length"),
    ],
)
def test_a_damaged_model_is_refused_at_load(go2, saved, damage, cause):
    arrays = dict(np.load(go2.monitor))
    damage(arrays)
    with pytest.raises(InputError, match=cause):
        Monitor.load(saved(arrays))


@pytest.mark.parametrize("kept", [0, 10, 5000, -30])
def test_a_cut_model_is_refused(go2, tmp_path, kept):
    (tmp_path / "cut.npz").write_bytes(go2.monitor.read_bytes()[:kept])
    with pytest.raises(InputError, match="cannot read model"):
        Monitor.load(tmp_path / "cut.npz")


def test_the_monitor_node_loads_no_heavy_library():
    code = "import sys, surprise_monitor.nodes.monitor.node; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "mujoco", "scipy", "matplotlib", "rosbags"} & set(loaded)


def test_the_batch_size_changes_only_after_a_reset(model, walk):
    monitor = Monitor(model)
    run(monitor, walk, 0, slice(5))
    with pytest.raises(InputError, match="call reset"):
        run(monitor, walk, slice(2), slice(5))
    monitor.reset()
    assert list(run(monitor, walk, slice(2), slice(5))[-1].status) == ["ok", "ok"]
