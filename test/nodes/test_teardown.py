import signal
import subprocess
import sys

from waiting import PATIENCE

HANGING_NODE = """
from surprise_monitor.nodes.shared import shell

class Hanging(shell.Shell):
    def __init__(self): super().__init__("hanging")
    def spin(self): pass
    def close(self): print("saved", flush=True)
    def destroy_node(self): sum(range(1 << 62))  # it never lets go of the lock

shell.TEARDOWN_SECONDS = 1
shell.spin(Hanging)
"""


def test_a_node_whose_teardown_hangs_saves_its_work_and_still_ends():
    ended = subprocess.run(
        [sys.executable, "-c", HANGING_NODE], capture_output=True, timeout=PATIENCE
    )
    assert (ended.stdout, ended.returncode) == (b"saved\n", -signal.SIGALRM)
