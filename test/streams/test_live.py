"""The design's table of statuses, under each kind of bad input, on a clock that the test moves."""

import messages
import numpy as np
import pytest

from surprise_monitor.streams import live
from surprise_monitor.streams.channel_map import STANDARD_MAP


class Rig:
    def __init__(self, model, arrays, **options):
        self.now, self.stamp, self.step, self.arrays = 0.0, 50.0, 0, arrays
        self.scores, self.statuses = [], []
        self.monitor = live.LiveMonitor(
            model, STANDARD_MAP, self, clock=lambda: self.now, **options
        )

    def on_score(self, surprise, score):
        self.scores.append(score)

    def on_step(self, step):
        pass

    def on_status(self):
        self.statuses.append(self.monitor.report().status)

    def run(self, steps, change=lambda pairs: pairs, stamp_step=0.02):
        for _ in range(steps):
            self.now, self.stamp = self.now + 0.02, self.stamp + stamp_step
            for topic, message in change(messages.standard(self.arrays, self.step, self.stamp)):
                self.monitor.feed(topic, message, self.now)
            self.step += 1
            if self.step % 5 == 0:
                self.monitor.tick()
        return self.monitor.report()


def altered(index, **fields):
    def change(pairs):
        for name, function in fields.items():
            setattr(pairs[index][1], name, function(getattr(pairs[index][1], name)))
        return pairs

    return change


def not_a_number(values):
    return np.r_[np.nan, values[1:]]


BAD_INPUT = {
    "silence": ({"change": lambda _: []}, "stale", "no messages on observation, action"),
    "dead action topic": ({"change": lambda pairs: pairs[:1]}, "stale", "no messages on action"),
    "frozen stamps": ({"stamp_step": 0}, "stale", "late or repeated"),
    "NaN": ({"change": altered(0, position=not_a_number)}, "stale", "base_lin_vel.x"),
    "NaN action": ({"change": altered(1, position=not_a_number)}, "stale", "target.FL_hip_joint"),
    "name": (
        {"change": altered(0, name=lambda names: ["speed", *names[1:]])},
        "invalid",
        "missing base_lin_vel.x; unexpected speed",
    ),
    "width": (
        {"change": altered(1, name=lambda _: [], position=lambda values: values[:5])},
        "invalid",
        "expected 12 channels, found 5",
    ),
    "empty": (
        {"change": altered(0, position=lambda values: values[:0])},
        "invalid",
        "but 0 values",
    ),
    "rate": ({"stamp_step": 0.04}, "invalid", "expected 50 Hz, found 25 Hz"),
}


@pytest.mark.parametrize("case", BAD_INPUT)
def test_bad_input_is_named_raises_the_alarm_and_is_recovered_from(model, walk, case):
    how, status, cause = BAD_INPUT[case]
    rig = Rig(model, walk)
    assert rig.run(50).status == "ok"
    rig.run(5, **how)
    scored = len(rig.scores)
    report = rig.run(50, **how)
    assert (report.status, report.alarm, len(rig.scores)) == (status, True, scored)
    assert cause in report.cause
    assert report.level >= live.LEVEL_ERROR
    rig.stamp += 1.1 * (case == "frozen stamps")
    assert rig.run(100)[:3] == ("ok", live.LEVEL_OK, False)
    assert "anomaly" not in rig.statuses


def test_channels_are_matched_by_name_and_repeats_are_dropped(model, walk):
    plain, shuffled = Rig(model, walk), Rig(model, walk)
    reverse = altered(0, name=lambda names: names[::-1], position=lambda values: values[::-1])
    plain.run(100)
    shuffled.run(100, lambda pairs: reverse(pairs) * 2)
    assert shuffled.scores == plain.scores
    assert shuffled.monitor.statistics()["dropped"] == "200"


def test_a_clock_jump_costs_three_steps(model, walk):
    rig = Rig(model, walk)
    rig.run(100)
    rig.stamp = 3.0
    assert rig.run(100).status == "ok"
    assert rig.monitor.statistics()["clock_jumps"] == "1"
    assert len(rig.scores) >= 195


def test_a_pause_expires_and_does_not_end_an_anomaly(model, limp):
    rig = Rig(model, limp, pause_seconds=1.0)
    assert rig.run(200).suspects[0] == "joint_pos.RL_calf_joint"
    rig.monitor.pause(True)
    assert rig.run(40)[:3:2] == ("paused", True)
    assert rig.run(20).status == "anomaly"
    assert "ok" not in rig.statuses[rig.statuses.index("anomaly") :]


def test_an_anomaly_is_a_warning_when_subtle_and_an_error_when_violent(model, walk):
    def shifted(by):
        rig = Rig(model, walk)
        rig.run(100)
        return rig.run(8, altered(0, position=lambda values: values + by))[:2]

    assert shifted(0.03 * (np.arange(49) == 14)) == ("anomaly", live.LEVEL_WARN)
    assert shifted(0.5 * (np.arange(49) < 36)) == ("anomaly", live.LEVEL_ERROR)
