"""The compiler, on small programs, against NumPy in double precision."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surprise_monitor.graph.native.kernel import Kernel, aligned
from surprise_monitor.graph.recorder import Recorder


def compiled(work, rows, lanes=None, as_steps=False):
    """Return `work(engine, rows)`, and check that nothing is written beyond it."""
    ops = Recorder()
    ops.output("y", [work(ops, ops.graph.add("input", (), rows.shape[1], data="x"))])
    kernel = Kernel(ops.finish(), period=50, lanes=lanes)
    x, y = aligned(*rows.shape), aligned(len(rows) + 1, kernel.widths["y"])
    state = aligned(len(rows), kernel.plan.first_state.size)
    x[:], y[:] = rows, 7
    frames = kernel.frames()
    places = [array.ctypes.data for array in (kernel.constants, frames, state)]
    step = 0 if as_steps else state.shape[1]
    kernel.run(*places, step, 0, 1, len(rows), x.ctypes.data, y.ctypes.data)
    assert (y[-1] == 7).all() and not frames.base[-32:].any()
    return y[:-1]


@pytest.mark.parametrize(
    ("function", "values", "relative", "absolute"),
    [
        (np.exp, np.linspace(-20, 20, 4000), 2e-6, 0),
        (np.tanh, np.sinh(np.linspace(-12, 12, 4000)), 0, 3e-7),
        (np.log, np.geomspace(1, 1e38, 4000), 3e-7, 1e-7),
        (np.log, np.linspace(1, 3, 4000), 0, 3e-7),
    ],
)
def test_the_polynomials_are_as_exact_as_a_float32(function, values, relative, absolute):
    rows = values.astype("f4").reshape(-1, 40)
    found = compiled(lambda _, x: function(x), rows)
    np.testing.assert_allclose(found, function(rows.astype(float)), relative, absolute)


@settings(max_examples=20)
@given(seed=st.integers(0, 10_000), lanes=st.sampled_from([4, 8, 16]))
def test_any_shape_of_product_pick_and_sum_on_any_width_of_vector(seed, lanes):
    rng = np.random.default_rng(seed)
    count, width, columns = rng.choice([1, 2, 5, 16, 17, 33, 65, 130], 3)
    rows, matrix = rng.normal(size=(count, width)), rng.normal(size=(width, columns))
    matrix *= (rng.random(columns) < 0.7) * (rng.random((width, 1)) < 0.7)
    matrix[:, columns // 2 :] *= rng.random((width, columns - columns // 2)) < 0.1
    start, channels = rng.integers(columns), rng.integers(width + columns, size=9)

    def work(ops, x):
        product = ops.only_where(x[..., :1] > -0.5, lambda _, x: 2 * x.dot(matrix), x)
        both, plain = ops.joined((x, product)), x.dot(matrix)
        parts = plain[..., start:], ops.chosen(both, channels), ops.largest(-abs(both) - 1)
        return ops.joined((*parts, ops.tally(both > 0.1), ops.inner(x, x)))

    both = np.hstack([rows, 2 * rows @ matrix * (rows[:, :1] > -0.5)])
    sums = [(-abs(both) - 1).max(axis=1), (both > 0.1).sum(axis=1), (rows * rows).sum(axis=1)]
    expected = np.column_stack([(rows @ matrix)[:, start:], both[:, channels], *sums])
    np.testing.assert_allclose(compiled(work, rows, lanes), expected, 1e-5, 1e-4)


def test_state_passes_from_step_to_step_and_never_from_robot_to_robot():
    rows = np.random.default_rng(0).normal(size=(150, 37))

    def work(ops, x):
        return ops.leaky("sum", ops.previous("last", x).dot(np.eye(37)), 1.0) + x

    np.testing.assert_allclose(compiled(work, rows, as_steps=True), rows.cumsum(0), atol=1e-4)
    np.testing.assert_allclose(compiled(work, rows), rows, atol=1e-6)
