import numpy as np
import pytest
from scipy.signal import lfilter

from surprise_monitor.training.roles import find_roles
from surprise_monitor.training.runs import PowerUp
from surprise_monitor.training.steps import normalisation


def role_of(values, dt, name="sensor"):
    """Return the role of a channel, beside an ordinary one."""
    other = np.random.default_rng(1).normal(size=len(values))
    obs = np.column_stack([other, values]).astype(np.float32)
    run = PowerUp(obs, obs[:, :0], np.ones(len(obs), int))
    return find_roles(run, normalisation(run), ["wx", name], {}, dt)[1]


def held(seconds_apart, dt, samples):
    return samples[(np.arange(0, 120, dt) / seconds_apart).astype(int)]


@pytest.mark.parametrize("dt", [0.01, 0.02, 0.001])
@pytest.mark.parametrize("hertz", [6.5, 3])
def test_a_slow_sensor_whose_samples_are_held_is_a_measurement(dt, hertz):
    current = lfilter([1], [1, -0.9], np.random.default_rng(0).standard_t(4, 1000))
    assert role_of(held(1 / hertz, dt, current), dt) == "measurement"


def test_a_setting_that_is_held_for_seconds_is_a_command():
    assert role_of(held(2, 0.02, np.random.default_rng(0).normal(size=60)), 0.02) == "command"


def test_a_stick_that_is_read_slowly_and_moved_now_and_then_is_a_command():
    rng = np.random.default_rng(0)
    moves = np.repeat(rng.normal(size=400) * (rng.random(400) < 0.05), 3)
    assert role_of(held(0.1, 0.02, np.cumsum(moves)), 0.02) == "command"


@pytest.mark.parametrize("name", ["velL", "curR", "wheelSpeed", "leftMotorCurrent"])
def test_a_name_in_camel_case_tells_a_sensor_that_mostly_rests(name):
    assert (
        role_of(held(2, 0.02, np.random.default_rng(0).normal(size=60)), 0.02, name)
        == "measurement"
    )
