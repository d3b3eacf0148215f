"""Turn an incident's capture in the black box into a report."""

from __future__ import annotations

import asyncio
import os
import sys
import tempfile
from pathlib import Path

from surprise_monitor.black_box.store import find_capture
from surprise_monitor.errors import InputError
from surprise_monitor.pages.dashboard.robot import LiveIncident, Origin

REPORT_SECONDS = 120.0  # the longest capture takes a few
_NICENESS = 10  # the monitor may share this computer, and comes first
_SENSITIVITIES = ("false_alarms_per_hour", "preset", "surprise_threshold")


def locate(incident: LiveIncident) -> tuple[Origin, Path, float]:
    """Return its origin, its capture, and the seconds into that at which it begins."""
    origin = incident.origin
    if not (origin and origin.model):
        raise InputError("the monitor has not said where it keeps this incident; try again soon")
    if not origin.folder:
        raise InputError("the monitor's black box is off, so this incident was not saved")
    found = find_capture(Path(origin.folder), origin.run, incident.number)
    if not found:
        raise InputError(
            f"{origin.folder} holds no capture of this incident on this computer. It is not saved "
            "yet, it made room for newer ones, or the monitor runs on another computer. There, "
            f"run: surprise-monitor report {origin.model} {origin.folder} -o report.html"
        )
    return origin, found.path, found.seconds


async def build_report(origin: Origin, capture: Path) -> bytes:
    """A process of its own does the work, so that the live page neither waits nor grows."""
    name, _, value = origin.sensitivity.partition("=")
    level = [f"--{name.replace('_', '-')}={value}"] if name in _SENSITIVITIES else []
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "report.html"
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "surprise_monitor.cli.main", "report", *level),
            *("-o", page, "--", origin.model, capture),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.PIPE,
        )
        try:
            os.setpriority(os.PRIO_PROCESS, process.pid, os.nice(0) + _NICENESS)
            _, said = await asyncio.wait_for(process.communicate(), REPORT_SECONDS)
        except asyncio.TimeoutError:
            raise InputError(f"the report took over {REPORT_SECONDS:g} s") from None
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
        if not page.exists():
            last_line = said.decode(errors="replace").strip().rpartition("\n")[2]
            raise InputError(f"no report could be made: {last_line}")
        return page.read_bytes()
