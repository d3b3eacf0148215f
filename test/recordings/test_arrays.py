"""An npz file is read a chunk at a time."""

import re
import tracemalloc

import numpy as np
import pytest

from surprise_monitor.recordings import arrays as array_files
from surprise_monitor.recordings.arrays import from_arrays, read_arrays
from surprise_monitor.training.dataset import gather


@pytest.mark.parametrize("layout", ["by robot", "flat", "by column", "compressed"])
def test_an_npz_reads_the_same_in_small_chunks(walk, tmp_path, monkeypatch, layout):
    episode = np.broadcast_to((np.arange(1500) // 137)[:, None, None], (1500, 7, 1))
    arrays = walk | {
        "obs": np.dstack([episode, walk["obs"]]),
        "obs_names": ["episode", *walk["obs_names"]],
    }
    expected, stored = from_arrays(arrays).whole(), dict(arrays)
    for key in ("obs", "actions", "dones", "fell", "fault_active"):
        if layout == "flat":
            stored |= {key: arrays[key].reshape(10500, *arrays[key].shape[2:]), "num_envs": 7}
        elif layout == "by column":
            stored[key] = np.asfortranarray(arrays[key])
    (np.savez_compressed if layout == "compressed" else np.savez)(tmp_path / "a.npz", **stored)
    monkeypatch.setattr(array_files, "CHUNK_VALUES", 7 * 49 * 137)
    assert (expected.link < 0).sum() == 7 * 11
    for found, wanted in zip(read_arrays(tmp_path / "a.npz").whole(), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-9)


def test_training_data_larger_than_its_memory_is_sampled_evenly(walk, saved, monkeypatch):
    monkeypatch.setattr(array_files, "CHUNK_VALUES", 100_000)
    obs = np.concatenate([walk["obs"]] * 40)
    obs[..., 0] = np.linspace(0, 1, len(obs))[:, None]
    recording = read_arrays(saved({"obs": obs, "actions": np.concatenate([walk["actions"]] * 40)}))
    tracemalloc.start()
    data = gather([recording], gigabytes=0.08)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * obs.nbytes and re.search(r"a random 0\.1[89]", data.notes[0])
    places = [run.obs[0, 0] for run in data.runs]
    assert np.histogram(places, 3, (0, 1))[0].min() >= 5
    assert sum(len(run.link) for run in data.everything()) == 60_000 * 7
