import os
import subprocess
import sys

import messages
import numpy as np
import pytest
import yaml
from messages import column, standard_events, write_bag

from surprise_monitor import Monitor


def test_collect_train_inspect_calibrate_and_score(cli, score, tmp_path):
    data, model, moved = (tmp_path / name for name in ("data.npz", "model.npz", "moved.npz"))
    cli("collect", "--envs", 4, "--steps", 900, "-o", data)
    assert "900 x 4 environments at 50 Hz" in cli("inspect", data)
    printed = cli("train", data, "--epochs", 2, "--false-alarms-per-hour", 2, "-o", model)
    assert "command.x" in printed and "rests on 0.01" in printed
    assert (tmp_path / "model.curves.png").exists()
    cli("calibrate", model, "--preset", "aggressive", "-o", moved)
    assert "for 0.2 false alarms per hour" in cli("inspect", moved)
    assert len(score(data, model=moved)) == 3600


def test_inspect_gives_the_papers_parameter_count(cli, paper_model, tmp_path):
    paper_model.save(tmp_path / "paper.npz")
    assert "parameters: 173,408" in cli("inspect", tmp_path / "paper.npz")


def test_scores_have_one_row_per_step_and_equal_the_python_interface(score, saved, model, walk):
    rows = score(saved(walk))
    header = "source,env,episode,step,time,surprise,score,alarm,status,channel,cause,fault"
    assert ",".join(rows[0]) == header
    rows, monitor = [row for row in rows if row["env"] == "3"], Monitor(model)
    assert column(rows, "step") == [str(step) for step in range(1500)]
    assert column(rows, "episode") == ["0"] * 1000 + ["1"] * 500
    for step, row in enumerate(rows):
        verdict = monitor.step(walk["obs"][step, 3], walk["actions"][step, 3])
        monitor.reset([walk["dones"][step, 3]])
        assert (row["status"], row["alarm"]) == (verdict.status, str(int(verdict.alarm)))
        assert float(row["surprise"] or "nan") == pytest.approx(
            verdict.surprise, abs=0.02, nan_ok=True
        )


def test_every_layout_of_the_same_steps_scores_the_same(score, saved, limp):
    expected = score(saved(limp))
    assert "joint_pos.RL_calf_joint" in column(expected, "channel")
    flat = {
        key: limp[key].reshape(1200, *limp[key].shape[2:]) for key in ("obs", "actions", "dones")
    }
    paper = flat | {"next_obs": flat["obs"], "num_envs": 3, "task": np.array([{}])}
    reordered = limp | {
        "obs": limp["obs"][..., ::-1].astype(float),
        "obs_names": limp["obs_names"][::-1],
    }
    for arrays in (paper, reordered):
        assert score(saved(arrays)) == expected
    alone = score(saved({key: limp[key][:, 0] for key in ("obs", "actions")}))
    assert column(alone, "status") == column(expected[::3], "status")


def test_a_bag_scores_like_its_arrays_and_its_holes_are_skipped(cli, score, saved, walk, tmp_path):
    bag = write_bag(tmp_path / "bag", standard_events(walk, range(1500), "/dog"))
    expected = score(saved(walk))[::7]
    for path in (bag, next(bag.glob("*.mcap"))):
        rows = score(path)
        assert all(column(rows, name) == column(expected, name) for name in ("status", "episode"))
    holed = write_bag(tmp_path / "holed", standard_events(walk, [*range(100), *range(103, 200)]))
    assert column(score(holed), "status")[99:102] == ["ok", "skipped", "ok"]
    assert "gaps: 1" in cli("inspect", holed)


def test_a_model_trained_through_a_map_carries_it(cli, score, walk, tmp_path):
    events, joints = [], [name.partition(".")[2] for name in walk["action_names"]]
    for step, (env, row) in enumerate(np.ndindex(4, 900)):
        time, obs = 9 + step * 0.02 + env, walk["obs"][row, env]
        events += [
            (time, "/legs", messages.joint_state(time, joints, obs[12:24], obs[24:36])),
            (time, "/imu", messages.imu(time, obs[3:6])),
            (time, "/commands", messages.joint_state(time, joints, walk["actions"][row, env])),
        ]
    bag, model = write_bag(tmp_path / "bag", events), tmp_path / "model.npz"
    assert "give a channel map with --map" in cli("train", bag, "-o", model, status=2)
    terms = {"q": {"topic": "legs"}, "dq": {"topic": "legs", "field": "velocity"}}
    terms["gyro"] = {"topic": "imu", "field": "angular_velocity"}
    content = {"rate": 50, "observation": terms, "action": {"target": {"topic": "commands"}}}
    (tmp_path / "map.yaml").write_text(yaml.safe_dump(content))
    cli("train", bag, "--map", tmp_path / "map.yaml", "--epochs", 5, "-o", model)
    assert "dq.FL_hip_joint" in cli("inspect", model)
    assert column(score(bag, model=model), "status").count("ok") > 3400


def test_names_from_the_data_stay_text_in_a_spreadsheet(score, limp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("=cmd.npz", **limp)
    assert score("=cmd.npz")[0]["source"] == "'=cmd.npz"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"obs": None}, "no `obs` array"),
        ({"obs": np.zeros((400, 3, 47)), "obs_names": None}, "expected 48 channels, found 47"),
        ({"obs": np.zeros((0, 3, 48))}, "obs must be"),
        ({"obs": np.full((400, 3, 48), "x")}, "must hold real numbers"),
        ({"obs": np.array([{}])}, "allow_pickle"),
        ({"actions": None}, "model trained without actions"),
        ({"actions": np.zeros((399, 3, 12))}, "actions has shape"),
        ({"action_names": list("abcdefghijkl")}, "missing target.FL_hip_joint"),
        ({"obs_names": ["a"] * 48}, "repeats the name a"),
        ({"dt": 0.01}, "expected 50 Hz, found 100 Hz"),
        ({"dt": -1}, "dt must be"),
        ({"format_version": 9}, "version 9"),
    ],
)
def test_bad_data_is_named_and_the_old_output_survives(
    cli, go2, saved, limp, tmp_path, changes, cause
):
    output = tmp_path / "scores.csv"
    output.write_text("old")
    files = saved(limp, "good.npz"), saved(limp, "bad.npz", **changes)
    printed = cli("score", go2.monitor, *files, "-o", output, status=2)
    assert cause in printed and "bad.npz" in printed
    assert output.read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 3


def test_other_mistakes_are_named(cli, go2, saved, limp, tmp_path):
    data, out = saved(limp), tmp_path / "out"
    (tmp_path / "empty").mkdir()
    (tmp_path / "noise.bag").write_bytes(np.random.default_rng(0).bytes(999))
    for arguments, cause in [
        (("score", go2.monitor, data, "-o", data), "is also an input"),
        (("score", data, data, "-o", out), "is not a model"),
        (("score", go2.monitor, tmp_path / "absent", "-o", out), "does not exist"),
        (("inspect", tmp_path / "empty"), "cannot read bag"),
        (("inspect", tmp_path / "noise.bag"), "cannot read bag"),
        (("train", data, "--false-alarms-per-hour", 0, "-o", out), "must be from"),
        (("collect", "--robot", "spot", "-o", out), "go2"),
        (("collect", "--fault", "rust", "-o", out), "weak_motor"),
        (("collect", "--fault", "weak_motor", "--target", "tail", "-o", out), "FL_hip_joint"),
        (("collect", "--envs", 0, "-o", out), "must be from 1"),
        (("collect", "--steps", 10**9, "-o", out), "collect several files"),
    ]:
        assert cause in cli(*arguments, status=2)


def test_a_command_starts_no_blas_threads_to_spin_on_a_busy_core(go2):
    code = "from surprise_monitor.cli.main import main; main(); import threadpoolctl\n"
    code += "print('threads', max(pool['num_threads'] for pool in threadpoolctl.threadpool_info()))"
    plain = {name: value for name, value in os.environ.items() if not name.endswith("_THREADS")}
    printed = subprocess.check_output(
        [sys.executable, "-c", code, "inspect", go2.monitor], env=plain
    )
    assert printed.endswith(b"threads 1\n")


@pytest.mark.parametrize(("absent", "extra"), [("torch", "train"), ("tqdm", "report")])
def test_a_missing_extra_gives_its_install_line(saved, walk, tmp_path, absent, extra):
    code = f"import sys; sys.modules[{absent!r}] = None\n"
    code += "from surprise_monitor.cli.main import main; sys.exit(main())"
    command = [sys.executable, "-c", code, "train", saved(walk), "-o", tmp_path / "model.npz"]
    command += ["--method", "paper"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert f"pip install '.[{extra}]'" in result.stderr
