"""Wait for a condition, however slow the machine is."""

import time

PATIENCE = 120  # seconds; only a test that fails waits this long


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
