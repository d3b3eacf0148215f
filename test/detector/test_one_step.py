"""Every way to run the detector gives the same status and alarm, on badly damaged streams."""

import csv
import json
from dataclasses import replace

import messages
import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from surprise_monitor import Monitor
from surprise_monitor.analysis.scoring import write_scores
from surprise_monitor.detector.alarm import STATUS_NAMES
from surprise_monitor.detector.model import Model
from surprise_monitor.detector.threshold import Sensitivity
from surprise_monitor.experiments.collection import Plan, simulate
from surprise_monitor.export.step import export
from surprise_monitor.monitoring.batch import BatchScorer
from surprise_monitor.recordings.arrays import from_arrays, links_of
from surprise_monitor.streams.channel_map import STANDARD_MAP
from surprise_monitor.streams.live import LiveMonitor
from surprise_monitor.training.train import TrainingOptions, train

STEPS = 900
KINDS = ["default", "version 1", "paper", "modes", "real sensors", "one channel"]


def with_real_sensors(arrays):
    """Leave only an accelerometer for the vertical, hold some samples, and add a wheel."""
    names = list(arrays["obs_names"])
    obs = arrays["obs"][..., 3:21].copy()
    obs[..., 6:9] = obs[np.arange(len(obs)) // 3 * 3][..., 6:9]
    turned = np.cumsum(0.1 + 0.01 * obs[..., :1], axis=0)
    extra = [(turned + np.pi) % (2 * np.pi) - np.pi, 0 * turned]
    names = [*names[3:21], "joint_pos.wheel", "joint_pos.finger"]
    return {"obs": np.concatenate([obs, *extra], -1), "obs_names": names}


@pytest.fixture(scope="module")
def setups(go2, root, model, paper_model, unitree_model, tmp_path_factory):
    plain, gains = (
        simulate(Plan(go2, 1, steps, 31, layout, np.inf))[0]
        for steps, layout in ((STEPS, "paper"), (4000, "unitree"))
    )
    bare = with_real_sensors(gains)
    alone = {"obs": gains["obs"][..., 15:16], "obs_names": ["joint_pos.knee"]}
    cases = {
        "default": (model, plain),
        "version 1": (Model.load(root / "test" / "data" / "model_v1.npz"), plain),
        "paper": (paper_model.at(Sensitivity(100)), plain),
        "modes": (unitree_model, gains),
        "real sensors": (train([from_arrays(bare)], TrainingOptions(epochs=3)), bare),
        "one channel": (train([from_arrays(alone)], TrainingOptions(epochs=3)), alone),
    }
    folder = tmp_path_factory.mktemp("graphs")
    for name, (one, arrays) in cases.items():
        export(one, folder / "model.onnx")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        session = onnxruntime.InferenceSession(folder / "model.onnx", options)
        cases[name] = one, arrays, session, folder
    return cases


def damaged(model, arrays, rng):
    obs = arrays["obs"][:STEPS, 0].astype("f4")
    actions = arrays.get("actions", np.zeros((STEPS, 1, 0)))[:STEPS, 0].astype("f4")
    ticks = np.ones(STEPS)
    down = [n for n, name in enumerate(model.obs.labels) if "gravity" in name or "acc" in name][:3]
    kp = [n for n, name in enumerate(model.action.labels) if name.startswith("kp.")]
    for _ in range(rng.integers(3, 9)):
        start, channel = rng.integers(STEPS), rng.integers(obs.shape[1])
        span = slice(start, start + rng.choice([1, 2, 8, 40, 150, 300]))
        match rng.integers(13):
            case 0:
                obs[span, channel] = rng.choice([np.nan, np.inf, 1e30])
            case 1:
                obs[span][::2] = np.nan
            case 2:
                actions[span] = np.nan
            case 3:
                ticks[span] = 0
            case 4:
                ticks[start] = rng.choice([2, 4, 7, 60, -50])
            case 5:
                obs[span, channel] += rng.choice([0.1, 1, 1000])
            case 6:
                obs[span, channel] = obs[start, channel]
            case 7:
                obs[span, down] = np.roll(obs[span, down], 1, axis=1)
            case 8:
                actions[span, kp] *= rng.choice([0, 3])
            case 9:
                actions[span, kp[:1]] *= rng.choice([0, np.nan])
            case 10 if kp:
                actions[span, kp[0] :] *= 1.2
            case 11:
                obs[span, -1] += 0.2
            case 12:
                ticks[span] = 2
    return obs, actions, 100 + 0.02 * np.cumsum(ticks)


def by_the_node(model, obs, actions, times):
    class Listener(list):
        on_score = on_status = lambda *_: None

        def on_step(self, step):
            self.append((STATUS_NAMES[step[-1]], monitor.tracker.alarm))

    seen = Listener()
    monitor = LiveMonitor(model, STANDARD_MAP, seen, clock=lambda: 0.0)
    # Arrays have no stamps of their own to put in order, so each arrives at its step's time.
    for step, time in enumerate(times):
        monitor.feed("observation", messages.array(obs[step]), time)
        if model.action.width:
            monitor.feed("action", messages.array(actions[step]), time + 1e-3)
    return seen


def by_the_graph(session, obs, actions, links):
    names = json.loads(session.get_modelmeta().custom_metadata_map["statuses"])
    state, seen, scores = np.zeros((1, session.get_inputs()[-1].shape[1]), "f4"), [], []
    for step, link in enumerate(links):
        inputs = {"observation": obs[step, None], "state": state}
        inputs |= {"action": actions[step, None]} if actions.size else {}
        inputs |= {"link": np.full((1, 1), link, "f4")} if link != 1 else {}
        _, score, alarm, state = session.run(None, inputs)
        seen.append((names[int(state[0, 0])], bool(alarm.item())))
        scores.append(score.item())
    return seen, scores


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=10)
@example(seed=625)  # an anomaly just after a long spell of frozen stamps
@given(seed=st.integers(0, 10_000))
def test_node_monitor_batch_score_and_onnx_agree(setups, kind, seed):
    model, arrays, session, folder = setups[kind]
    rng = np.random.default_rng(seed)
    obs, actions, times = damaged(model, arrays, rng)
    other = damaged(model, arrays, rng)
    single, batch = Monitor(model), Monitor(model)
    ones = [single.step(*step) for step in zip(obs, actions, times, strict=True)]
    pairs = [np.stack(pair, axis=1) for pair in zip(other[:2], (obs, actions), strict=True)]
    many = [batch.step(*step) for step in zip(*pairs, times, strict=True)]
    recording = from_arrays({"obs": obs, "actions": actions, "times": times})
    write_scores(replace(model), [recording], folder / "scores.csv")
    rows = list(csv.DictReader((folder / "scores.csv").read_text().splitlines()))
    graph, graph_scores = by_the_graph(session, obs, actions, links_of(times, 0.02))

    expected = [(one.status, one.alarm) for one in ones]
    assert [(v.status[1], v.alarm[1]) for v in many] == expected
    assert [(row["status"], row["alarm"] == "1") for row in rows] == expected
    assert graph == expected
    assert by_the_node(model, obs, actions, times) == expected
    for scores in ([v.score[1] for v in many], [float(r["score"] or "nan") for r in rows]):
        np.testing.assert_allclose(scores, [one.score for one in ones], atol=0.01, rtol=0.01)
    np.testing.assert_allclose(graph_scores, [one.score for one in ones], atol=0.01, rtol=0.01)
    rang = [step for step, one in enumerate(ones) if one.status == "anomaly"][:1]
    for step in rang:
        assert ones[step].channels[0] == many[step].channels[1][0] == rows[step]["channel"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("runner", ["NativeRunner", "TensorRunner"])
def test_every_runner_gives_numpys_verdicts_and_findings(setups, kind, runner):
    model, arrays = setups[kind][:2]
    rng = np.random.default_rng(len(kind))
    obs, actions, times = zip(*(damaged(model, arrays, rng) for _ in range(3)), strict=True)
    links = np.tile(links_of(times[0], 0.02)[:, None], 3)
    data = np.stack(obs, axis=1), np.stack(actions, axis=1), links
    expected = BatchScorer(model, 3, blame=True).score(*data)
    scorer = BatchScorer(model, 3, blame=True, rows=np.inf if runner == "NativeRunner" else 0)
    if runner == "TensorRunner":
        scorer.move_to(torch.device("cpu"))
    found = scorer.score(*data)

    assert type(scorer.runner).__name__ == runner and expected.begins.any()
    for name in ("status", "alarm", "begins", "mode"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), name)
    for name in ("surprise", "score"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), 0.01, 0.01)
    scored = np.isfinite(expected.surprise)
    np.testing.assert_allclose(found.blame[scored], expected.blame[scored], 0.01, 0.01)
    ours, theirs = (
        [one and (one.channels[0], one.fault) for one in scores.finding.flat]
        for scores in (found, expected)
    )
    assert ours == theirs


def test_a_scorer_may_compile_or_be_copied_in_the_middle_of_a_run(model, walk, monkeypatch):
    data = from_arrays(walk).whole()[:3]
    expected = BatchScorer(model, 7).score(*data).score
    monkeypatch.setattr("surprise_monitor.monitoring.runners.choice.WORTH_COMPILING", 7 * 400)
    scorer, runners = BatchScorer(model, 7), []
    for part in np.split(np.arange(1000), [333, 777]):
        scorer = scorer.copied(3, 7) if part[0] == 777 else scorer
        found = scorer.score(*(array[part] for array in data)).score
        np.testing.assert_allclose(found[:, 3], expected[part, 3], atol=1e-3)
        runners.append(type(scorer.runner).__name__)
    assert runners == ["PlainRunner", "NativeRunner", "PlainRunner"]


def test_a_step_changes_nothing_but_the_state_that_it_is_given(model, walk):
    from surprise_monitor.detector.engine import Engine

    ops = Engine()
    for step in range(49):
        model.detector.acted(ops, walk["obs"][step, 0], walk["actions"][step, 0], 1)
    inputs = walk["obs"][49, 0], walk["actions"][49, 0], 1
    forks = [Engine(ops.state), Engine(ops.state)]
    first, second = (
        [model.detector.acted(fork, *inputs).score for _ in range(3)] for fork in forks
    )
    assert first == second and len(set(first)) == 3
