import numpy as np
import pytest

from surprise_monitor.detector.timing import DROPPED, INVALID, JUMP, StepClock


def links(steps):
    return list(map(StepClock(0.02).link, (100 + 0.02 * np.array(steps)).tolist()))


def test_gaps_repeats_and_late_messages():
    assert links([*range(30), 29, 27, 30, 34])[30:] == [DROPPED, DROPPED, 1, 4]


def test_older_stamps_that_keep_advancing_are_a_jump():
    assert links([*range(30), 0, 1, 2, 3])[30:] == [DROPPED, DROPPED, JUMP, 1]


def test_one_stamp_far_in_the_future_does_not_silence_the_rest():
    assert links([*range(30), 1e6, 31, 32, 33, 34])[-2:] == [JUMP, 1]


def test_jitter_is_neither_a_gap_nor_a_wrong_rate():
    jitter = np.random.default_rng(0).uniform(-0.2, 0.2, 500)
    assert set(links(np.arange(500) + jitter)[5:]) == {1}


def test_bursts_are_not_gaps_once_they_have_been_seen():
    assert set(links([step // 4 * 4 + step * 0.001 for step in range(400)])[12:]) == {1}


@pytest.mark.parametrize("rate", [25, 40, 60, 100, 500])
def test_a_wrong_rate_is_named_and_the_right_one_recovers(rate):
    clock = StepClock(0.02)
    assert [clock.link(step / rate) for step in range(50)][5:] == [INVALID] * 45
    assert clock.problem == f"wrong rate: expected 50 Hz, found {rate} Hz"
    assert [clock.link(50 / rate + step / 50) for step in range(40)][-10:] == [1] * 10
