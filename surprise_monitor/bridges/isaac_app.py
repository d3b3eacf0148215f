"""Start and end Isaac Sim, so that a failure keeps its message and its exit status."""

from __future__ import annotations

import atexit
import importlib
import os
import signal
import sys
from contextlib import ExitStack
from typing import Any

from surprise_monitor.errors import InputError


class IsaacApp:
    """2.x cannot import a task until Isaac Sim runs. 3.0 starts it only for a task that needs it.

    Closing Isaac Sim ends the process at once, with status 0. So after a failure it is left open,
    and the process ends without it when the error has been reported.
    """

    def __enter__(self) -> IsaacApp:
        self._closers = ExitStack()
        self._launch = getattr(importlib.import_module("isaaclab.app"), "launch_simulation", None)
        if self._launch is None:
            # In the 2.x wheels the module is empty, and only this form of import finds the class.
            from isaaclab.app import AppLauncher

            self._closers.callback(AppLauncher(headless=True).app.close)
            # Its handlers close the app, so a crash or a kill would pass for success.
            signal.signal(signal.SIGSEGV, signal.SIG_DFL)
            signal.signal(signal.SIGABRT, signal.SIG_DFL)
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        return self

    def prepare_for(self, config: Any) -> None:
        if self._launch:
            self._closers.enter_context(self._launch(config))

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if error and (self._launch is None or "omni.kit.app" in sys.modules):
            atexit.register(self._leave, _status_of(error))
        else:
            _flush()
            self._closers.close()

    def _leave(self, status: int) -> None:
        """Registered last, it runs before any handler of Isaac Sim's own."""
        _flush()
        os._exit(status)


def _status_of(error: BaseException) -> int:
    if isinstance(error, KeyboardInterrupt):
        return 130
    return 2 if isinstance(error, InputError | OSError) else 1


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
