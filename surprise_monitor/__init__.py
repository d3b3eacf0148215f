"""Tell a robot's operator, live, that something is wrong and where."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from surprise_monitor.errors import InputError

if TYPE_CHECKING:
    from surprise_monitor.monitoring.monitor import Monitor, Verdict

__all__ = ["InputError", "Monitor", "Verdict"]
__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    """Load NumPy only on first use, which keeps `--help` quick."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from surprise_monitor.monitoring import monitor

    return getattr(monitor, name)
