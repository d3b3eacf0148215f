"""Parquet files, LeRobot data sets, and the formats that are not supported."""

import json
import pickle

import numpy as np
import pyarrow as pa
import pytest
from messages import column
from pyarrow import parquet

from surprise_monitor.detector.timing import RESET
from surprise_monitor.recordings.open import open_recordings
from surprise_monitor.recordings.tables import parquet_file

STEPS = np.arange(300)
TIMES = {
    "seconds": STEPS * 0.02,
    "stamps": pa.array(17 * 10**14 + STEPS * 20_000, pa.timestamp("us", "UTC")),
    "durations": pa.array(STEPS * 20, pa.duration("ms")),
    "text": [f"2026-03-01T10:00:{step * 0.02:06.3f}" for step in STEPS],
}


def write(path, columns, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.table(columns), path, **options)
    return path


@pytest.mark.parametrize("form", [*TIMES, "lists"])
def test_a_parquet_file_scores_as_the_arrays_do(score, saved, limp, tmp_path, monkeypatch, form):
    monkeypatch.setattr(parquet_file, "BLOCK_VALUES", 5000)
    obs, actions = limp["obs"][:300, 0], limp["actions"][:300, 0]
    columns = dict(zip(limp["obs_names"], obs.T, strict=True))
    columns["action"] = pa.StructArray.from_arrays(list(actions.T), list(limp["action_names"]))
    columns = {"obs": obs.tolist(), "actions": actions.tolist()} if form == "lists" else columns
    columns |= {"time": TIMES.get(form, TIMES["seconds"]), "episode": STEPS // 100}
    columns |= {"__index_level_0__": STEPS, "task": ["walk"] * 300}
    found = score(write(tmp_path / "run.parquet", columns, row_group_size=70))
    expected = score(saved({"obs": obs, "actions": actions}, dones=STEPS % 100 == 99))
    assert column(found, "score") == column(expected, "score")
    assert "anomaly" in column(found, "status")


def test_nulls_are_missing_values_and_a_list_of_another_length_names_its_column(cli, tmp_path):
    columns = {"t": [0, 0.1, 0.2], "q": [None, [1.5, None], [3, 4]], "on": [True, None, False]}
    (recording,) = open_recordings([write(tmp_path / "a.parquet", columns)])
    expected = [[np.nan, np.nan, 1], [1.5, np.nan, np.nan], [3, 4, 0]]
    np.testing.assert_array_equal(recording.whole().obs[:, 0], expected)
    path = write(tmp_path / "a.parquet", columns | {"q": [[1, 2], [3], [4, 5, 6]]})
    assert "column q: not every row has 2 values" in cli("inspect", path, status=2)


def lerobot(root, version, names):
    features = {"observation.state": {"names": names}, "action": {"names": names}}
    features["observation.images.top"] = {"names": ["height", "width", "channels"]}
    (root / "meta").mkdir(parents=True)
    (root / "meta/info.json").write_text(json.dumps({"fps": 30, "features": features}))
    values = np.random.default_rng(0).normal(size=(2, 300, 2)).astype("f4")
    state, action = (pa.FixedSizeListArray.from_arrays(one.ravel(), 2) for one in values)
    table = pa.table(
        {
            "action": action,
            "observation.state": state,
            "observation.images.top": [{"bytes": b"png", "path": "a.png"}] * 300,
            "timestamp": (STEPS % 100 / 30).astype("f4"),
            "frame_index": STEPS % 100,
            "episode_index": STEPS // 100,
            "index": STEPS,
            "task_index": STEPS * 0,
            "next.reward": values[0, :, 0],
        }
    )
    if version == 2:
        for episode in range(3):
            write(
                root / f"data/chunk-000/episode_{episode:06}.parquet",
                table.slice(100 * episode, 100),
            )
    else:
        write(root / "data/chunk-000/file-000.parquet", table.slice(0, 200))
        write(root / "data/chunk-001/file-000.parquet", table.slice(200))
        write(root / "meta/episodes/chunk-000/file-000.parquet", {"length": [100] * 3})
    return values


@pytest.mark.parametrize(
    ("version", "names", "parts"),
    [
        (2, [["elbow", "grip"]], ["elbow", "grip"]),
        (2, {"motors": ["elbow", "grip"]}, ["elbow", "grip"]),
        (2, ["state"], ["0", "1"]),
        (3, ["elbow.pos", "grip.pos"], ["elbow", "grip"]),
        (3, None, ["0", "1"]),
    ],
)
def test_a_lerobot_data_set_is_one_recording_of_its_episodes(tmp_path, version, names, parts):
    values = lerobot(tmp_path / "set", version, names)
    (recording,) = open_recordings([tmp_path])
    whole = recording.whole()
    assert recording.obs.names == tuple(f"state.{part}" for part in parts)
    assert recording.action.names == tuple(f"action.{part}" for part in parts)
    np.testing.assert_array_equal([whole.obs[:, 0], whole.action[:, 0]], values)
    assert whole.link[:, 0].tolist() == [RESET if step in (100, 200) else 1 for step in STEPS]
    assert recording.dt == 1 / 30
    (one,) = open_recordings([min(tmp_path.glob("set/data/*/*"))])
    assert one.obs == recording.obs


def test_a_broken_data_set_or_file_names_its_cause(cli, tmp_path):
    lerobot(tmp_path, 2, None)
    last = max(tmp_path.glob("data/*/*"))
    whole = last.read_bytes()
    causes = {whole[:-99]: "cut short", b"version https://git-lfs.github.com/spec/v1": "lfs pull"}
    for content, cause in causes.items():
        last.write_bytes(content)
        printed = cli("inspect", tmp_path, status=2)
        assert cause in printed and last.name in printed
    write(last, {"timestamp": [0.0], "episode_index": [2], "action": [[1.0, 2.0]]})
    assert "column observation.state" in cli("inspect", tmp_path, status=2)
    (tmp_path / "meta/info.json").write_text('{"features": {}}')
    assert "lacks 'fps'" in cli("inspect", tmp_path, status=2)


@pytest.mark.parametrize(
    ("name", "content", "called"),
    [
        ("a.h5", b"\x89HDF\r\n\x1a\n", "HDF5"),
        ("a.npz", b"\x89HDF\r\n\x1a\n", "HDF5"),
        ("a.mat", b"MATLAB 5.0 MAT-file", "MATLAB"),
        ("a.pkl", pickle.dumps([1]), "pickle"),
        ("a.xlsx", b"PK\3\4", "save it as CSV"),
        ("a.json", b"{}", "JSON"),
    ],
)
def test_another_format_is_named_as_unsupported(cli, go2, tmp_path, name, content, called):
    (path := tmp_path / name).write_bytes(content)
    for command in (["inspect", path], ["score", go2.monitor, path, "-o", tmp_path / "out.csv"]):
        printed = cli(*command, status=2)
        assert "unsupported" in printed and called in printed and "as an npz" not in printed
    if path.suffix != ".npz":
        assert f"Unsupported formats in it: {path.suffix}" in cli("inspect", tmp_path, status=2)
