"""`score` and `report` never give an all-clear for what they did not check."""

import messages
import numpy as np
import pytest


def one_robot(walk, steps=600):
    return {
        key: walk[key][:steps, 0].copy() for key in ("obs", "actions", "times") if key != "times"
    }


@pytest.mark.parametrize("command", ["score", "report"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda a: a | {"times": 10**18 + np.arange(600) * 20_000_000}, "wrong rate"),
        (lambda a: a | {"times": np.zeros(600)}, "time stamps do not advance"),
        (lambda a: {key: value[None] for key, value in a.items()}, "is time the first axis"),
        (lambda a: a | {"actions": np.nan * a["actions"]}, "no action"),
    ],
)
def test_with_nothing_scored_they_fail_and_say_why(
    cli, go2, walk, saved, tmp_path, command, change, cause
):
    data = saved(change(one_robot(walk)))
    printed = cli(command, go2.monitor, data, "-o", tmp_path / "out", status=2)
    assert cause in printed and "anomalies: 0" not in printed


@pytest.mark.parametrize("command", ["score", "report"])
def test_they_say_how_much_went_unscored_when_and_why(cli, go2, walk, saved, tmp_path, command):
    arrays, times = one_robot(walk), 0.02 * np.arange(600)
    arrays["obs"][100:200, 4] = np.nan
    times[300:] += 3
    times[500:] = times[500]
    printed = cli(command, go2.monitor, saved(arrays, times=times), "-o", tmp_path / "out")
    assert "not checked: 7.04 of 15.00 s (46.9%)" in printed
    assert "from 2.00 s for 2.02 s: NaN, infinite or absurd value in base_ang_vel.y" in printed
    assert "from 6.00 s for 3.02 s: steps are missing" in printed
    assert "from 13.00 s for 1.98 s: the time stamps do not advance" in printed


@pytest.mark.parametrize("start", [100, 4050])  # the second runs across two chunks
def test_stamps_that_freeze_and_catch_up_count_once(cli, go2, walk, saved, tmp_path, start):
    arrays = {key: np.concatenate([value] * 7) for key, value in one_robot(walk).items()}
    times = 0.02 * np.arange(4200)
    times[start : start + 100] = times[start]
    printed = cli("score", go2.monitor, saved(arrays, times=times), "-o", tmp_path / "out")
    assert "not checked: 2.02 of 84.00 s" in printed
    assert "for 2.00 s: the time stamps do not advance" in printed


@pytest.mark.parametrize(
    ("topic", "cause"), [("observation", "steps are missing"), ("action", "no action")]
)
def test_a_topic_that_ends_early_is_named_and_its_time_counted(
    cli, go2, walk, tmp_path, topic, cause
):
    events = messages.standard_events(walk, range(600))
    bag = messages.write_bag(
        tmp_path / "bag", [e for e in events if e[0] < 104 or e[1] != f"/{topic}"]
    )
    printed = cli("score", go2.monitor, bag, "-o", tmp_path / "scores.csv")
    assert f"{topic} ends 8.0 s before the rest" in printed
    assert "of 12.00 s (66." in printed and cause in printed
    assert (tmp_path / "scores.csv").read_text().splitlines()[-1].endswith("1,stale,,,")
