import numpy as np
import pytest

from surprise_monitor.experiments.paper.measures import push_response
from surprise_monitor.recordings.arrays import from_arrays
from surprise_monitor.training import paper
from surprise_monitor.training.train import TrainingOptions, train


def test_the_papers_training_goes_on_from_its_checkpoint_as_it_would_have(
    walk, paper_model, tmp_path, monkeypatch
):
    settings, save = (
        TrainingOptions("paper", epochs=3, checkpoint=tmp_path / "state.pt"),
        paper.torch.save,
    )

    def stop_at_the_third_epoch(state, path):
        if len(state["curves"]["epoch"]) == 3:
            raise KeyboardInterrupt
        save(state, path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(paper.torch, "save", stop_at_the_third_epoch)
        train([from_arrays(walk)], settings)
    assert settings.checkpoint.exists()
    resumed = train([from_arrays(walk)], settings)
    assert all(
        np.array_equal(resumed.arrays[name], array) for name, array in paper_model.arrays.items()
    )


def test_the_response_to_a_push_matches_a_hand_calculation():
    surprise = np.tile(np.array([-101.0, -99.0] * 250)[:, None], 4)
    surprise[0], surprise[201:226], surprise[226:276, 0] = np.nan, -80, 900
    surprise[226:, 1], surprise[300:, 2] = 0, np.nan
    found = push_response(surprise, np.full_like(surprise, -60), 0.02, (4, 4.5))
    assert (found["before"], found["during"], found["shift"]) == ([-100, 1], [-80, 0], 20)
    assert (found["peak"], found["recovered"], found["fell"], found["recovery_seconds"]) == (
        900,
        0.5,
        0.25,
        0.5,
    )


def test_paper_writes_its_outputs_and_resumes(cli, tmp_path):
    sizes = (
        "--envs",
        4,
        "--steps",
        800,
        "--epochs",
        2,
        "--pushed",
        4,
        "--episodes",
        1,
        "--hours",
        0.01,
        "--jobs",
        1,
    )
    first = cli("paper", *sizes, "-o", tmp_path)
    assert "| 48 / 12 | 173,408 | 3,196 |" in first and "published: -50" in first
    figures = {
        "learning_curves.png",
        "push_surprise.png",
        "push_repeated_histogram.png",
        "clip.npz",
    }
    assert figures <= {path.name for path in tmp_path.iterdir()}
    (tmp_path / "stages" / "push.json").unlink()
    assert cli("paper", *sizes, "-o", tmp_path) == first
    assert "other settings" in cli("paper", *sizes, "--seed", 1, "-o", tmp_path, status=2)
