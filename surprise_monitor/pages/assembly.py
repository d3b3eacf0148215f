"""Put a page together as one HTML text, with the styles and charts that all pages share."""

from __future__ import annotations

import base64
import hashlib
import html
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from surprise_monitor.errors import InputError
from surprise_monitor.files import atomic

_SHARED = Path(__file__).parent / "shared"
_SHARED_SCRIPTS = ("elements.js", "address.js", "table.js", "charts.js")


@dataclass(frozen=True)
class Page:
    """A page's own files. Its scripts find their data in the constant `DATA`.

    Attributes:
        folder: It holds body.html, style.css and the scripts.
        scripts: Their names, in the order in which they run.
        connects: Whether the page may talk to the server that it came from.
    """

    folder: Path
    scripts: Sequence[str]
    connects: bool = False

    def render(self, title: str, data: Any = None) -> str:
        """`data` is anything that JSON can hold, so it has None in place of NaN."""
        shared, own = (_SHARED / n for n in _SHARED_SCRIPTS), map(self._path, self.scripts)
        scripts = [_chart_library(), _joined(*shared, *own)]
        # With no "<", nothing in the data can end its script element.
        content = json.dumps(data, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")
        return "\n".join(
            [
                '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
                '<meta name="viewport" content="width=device-width, initial-scale=1">',
                f'<meta http-equiv="Content-Security-Policy" content="{self._policy(scripts)}">',
                f'<title>{html.escape(title)}</title>\n<link rel="icon" href="data:,">',
                f"<style>{_joined(_SHARED / 'style.css', self._path('style.css'))}</style>",
                "</head>\n<body>\n<noscript>This page needs JavaScript.</noscript>",
                _joined(self._path("body.html")),
                f'<script type="application/json" id="data">{content}</script>',
                *(f"<script>{script}</script>" for script in scripts),
                "</body>\n</html>\n",
            ]
        )

    def write(self, path: Path, title: str, data: Any) -> None:
        with atomic(path) as partial:
            # A file's name need not be valid Unicode.
            partial.write_bytes(self.render(title, data).encode(errors="replace"))

    def _path(self, name: str) -> Path:
        return self.folder / name

    def _policy(self, scripts: list[str]) -> str:
        """Only our own scripts run, and nothing is fetched from anywhere else."""
        digests = (base64.b64encode(hashlib.sha256(s.encode()).digest()).decode() for s in scripts)
        allowed = " ".join(f"'sha256-{digest}'" for digest in digests)
        policy = (
            f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; "
            "img-src data: blob:; base-uri 'none'; form-action 'none'"
        )
        return f"{policy}; connect-src 'self'" if self.connects else policy


def _joined(*paths: Path) -> str:
    return "\n".join(path.read_text("utf-8") for path in paths)


def _chart_library() -> str:
    try:
        from plotly.offline import get_plotlyjs
    except ImportError:
        raise InputError("pages need plotly: pip install 'surprise_monitor[report]'") from None
    return get_plotlyjs()
