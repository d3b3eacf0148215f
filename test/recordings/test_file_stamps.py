"""Wild stamps, holes and repeated samples, in files of every kind."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from messages import standard_events, write_bag
from pyarrow import csv, parquet

from surprise_monitor.detector.timing import DROPPED, INVALID, StepClock
from surprise_monitor.recordings.open import open_recordings
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.recordings.stamps import Linker, Mender


@pytest.fixture(params=["csv", "parquet", "npz"])
def opened(request, tmp_path):
    def open_(times, values, dt=0.02, **reading):
        path, table = tmp_path / f"a.{request.param}", pa.table({"time": times, "a": values})
        if request.param == "npz":
            np.savez(path, obs=values[:, None], times=times, dt=dt)
        else:
            (csv.write_csv if request.param == "csv" else parquet.write_table)(table, path)
        (recording,) = open_recordings([path], ReadOptions(**reading))
        return recording, recording.whole()

    return open_


@pytest.mark.parametrize("row", [0, 1, 150, 298, 299])
def test_one_wild_stamp_costs_at_most_a_step_and_moves_no_other(opened, row):
    clean, values = 100 + np.arange(300) * 0.02, np.sin(np.arange(300))
    for wild in (0, 5000, 1.7e9, -1e300, np.nan, np.inf):
        recording, whole = opened(np.where(np.arange(300) == row, wild, clean), values)
        others = np.arange(300) != row
        assert whole.elapsed[others] == pytest.approx(clean[others] - 100), wild
        assert (whole.link != 1).sum() <= (row in (0, 299)) and recording.dt == 0.02
        assert f"stamps: 1, the first in row {row + 1} " in recording.notes[0]


def test_an_extra_row_with_a_wild_stamp_is_dropped(opened):
    _, whole = opened(np.insert(np.arange(99) * 0.02, 40, 1e6), np.sin(np.arange(100)))
    assert whole.link[:, 0].tolist() == [DROPPED if row == 40 else 1 for row in range(100)]


def test_holes_are_given_with_their_lengths(opened):
    steps = np.r_[0:100, 250:400, 405:500, 2_000_500:2_000_600]
    notes = opened(steps * 0.02, np.sin(steps))[0].notes
    assert notes[-1].endswith("3.00 s at 2.00 s, 0.10 s at 8.00 s, 40000.00 s at 10.00 s")


def test_a_channel_with_no_values_is_named_when_training_finds_no_usable_steps(
    cli, saved, tmp_path
):
    obs = np.random.default_rng(0).normal(size=(4000, 3)) * [1, np.nan, 1]
    path = saved({"obs": obs, "obs_names": ["a", "battery", "c"]})
    assert "lack a value for battery" in cli("train", path, "-o", tmp_path / "m.npz", status=2)


def test_a_bags_hole_is_given_with_its_length(cli, limp, tmp_path):
    bag = write_bag(tmp_path / "bag", standard_events(limp, [*range(100), *range(250, 300)]))
    assert "a hole of 3.00 s at 2.00 s" in cli("inspect", bag)


@pytest.mark.parametrize("reading", [{}, {"rate": 50}, {"rate": 50, "row_rate": 50}])
def test_repeated_samples_are_noticed_and_each_becomes_one_step(opened, reading):
    values = np.sin(np.arange(300)).astype("f4")
    recording, whole = opened(np.arange(3000) / 500, values.repeat(10), 0.002, **reading)
    assert recording.dt == 0.02 and "repeats its samples" in recording.notes[0]
    assert whole.obs.ravel().tolist() == values.tolist() and (whole.link == 1).all()
    assert recording.channel_map == {"rate": 50, "thin": True}


@pytest.mark.parametrize("rate", [250, 120])
def test_a_joint_that_rests_is_thinned_on_request_with_no_gaps(opened, rate):
    times = np.arange(30 * rate) / rate
    angles = np.round(np.sin(1.3 * times).clip(0) ** 3 / 2e-5) * 2e-5
    assert len(opened(times, angles, 1 / rate)[1].time) == len(times)
    recording, whole = opened(times, angles, 1 / rate, rate=50, row_rate=50)
    assert (whole.link == 1).all() and abs(len(whole.time) - 1500) <= 15
    assert not any("repeats" in note for note in recording.notes)


def test_a_faster_table_is_not_thinned_to_a_models_rate_unasked(cli, go2, tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "t,a\n" + "".join(f"{n / 100},{n % 7}\n" for n in range(99))
    )
    printed = cli("score", go2.monitor, path, "-o", tmp_path / "out.csv", status=2)
    assert "found 100 Hz" in printed and "--rate 50" in printed


ODDITIES = st.tuples(st.integers(1, 300), st.sampled_from([0, 0.1, 0.8, 1.2, 2, 7, 500, -90]))


@settings(max_examples=150)
@given(st.lists(ODDITIES, max_size=6), st.integers(1, 700), st.sampled_from([0, 0.02, 0.2]))
def test_links_are_those_of_the_live_clock_however_the_file_is_divided(odd, block, jitter):
    intervals = [1.0] * 3
    for plain, interval in odd:
        intervals += [interval] * (60 if 0.5 < interval < 1.5 else 1) + [1.0] * plain
    noise = np.random.default_rng(0).uniform(-jitter, jitter, len(intervals))
    times, linker = (np.cumsum(intervals) + noise) * 0.02, Linker(0.02)
    found = [linker.links(times[start : start + block]) for start in range(0, len(times), block)]
    links, live = np.concatenate(found), np.array([*map(StepClock(0.02).link, times.tolist())])
    # The clock judges the rate at every fifth step, counted from where it was started.
    differ = np.flatnonzero(links != live)
    assert all(INVALID in (links[step], live[step]) for step in differ)
    edges = np.flatnonzero(np.diff(live == INVALID, append=False))
    assert all(np.abs(edges - step).min(initial=len(live) - step) <= 5 for step in differ)


@given(st.integers(0, 39), st.integers(2, 20))
def test_a_wild_stamp_is_mended_wherever_a_block_ends(row, block):
    clean = np.arange(40.0)
    times = np.where(clean == row, np.nan, clean)
    blocks = Mender(1).mended([times[start : start + block]] for start in range(0, 40, block))
    assert np.concatenate([times for (times,) in blocks]).tolist() == clean.tolist()
