"""The dashboard's web server, on a thread of its own.

A page asks for the state, and is answered at the next change or after HOLD_SECONDS. Nothing is
pushed, so nothing queues up for a slow browser, and a page knows how old an answer can be.
"""

from __future__ import annotations

import asyncio
import gzip
import json
import logging
import socket
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError

from surprise_monitor.errors import InputError
from surprise_monitor.pages.assembly import Page
from surprise_monitor.pages.dashboard.access import Access
from surprise_monitor.pages.dashboard.board import Board
from surprise_monitor.pages.dashboard.reports import build_report, locate
from surprise_monitor.pages.dashboard.robot import LiveIncident

HOLD_SECONDS = 0.2  # well under the time for which a page believes an answer
GATHER_SECONDS = 0.01  # a fleet's changes within this time go out as one answer
LONGEST_REQUEST = 4096  # bytes
_PAGE = Page(Path(__file__).parent, ("link.js", "sound.js", "details.js", "page.js"), connects=True)
_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_PACKED = {"Content-Encoding": "gzip"}  # the page shares the robot's Wi-Fi
# A report's scripts run, but as a stranger to the dashboard.
_REPORT_POLICY = "sandbox allow-scripts allow-modals allow-downloads; frame-ancestors 'none'"

# Calls a robot's service by name, and returns its message or raises InputError. It may block.
Call = Callable[[str, str], str]


class Server:
    def __init__(self, board: Board, call: Call, listener: socket.socket, access: Access) -> None:
        self._board, self._call, self._access = board, call, access
        self._packed_page = gzip.compress(_PAGE.render("Surprise monitor").encode(), 6)
        self._loop, self._news = asyncio.new_event_loop(), asyncio.Event()
        self._one_report = asyncio.Lock()
        app = web.Application(middlewares=[self._guard], client_max_size=LONGEST_REQUEST)
        app.on_response_prepare.append(_add_headers)
        app.router.add_get("/", self._page)
        app.router.add_get("/state", self._state)
        app.router.add_get("/details", self._details)
        app.router.add_get("/incident", self._incident)
        app.router.add_get("/report", self._report)
        app.router.add_post("/{action:snapshot|reset|forget}", self._press)
        log = logging.getLogger(__name__)
        log.addFilter(_is_our_fault)
        self._runner = web.AppRunner(app, access_log=None, logger=log)
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.SockSite(self._runner, listener).start())
        board.on_news = self._tell_viewers
        self._thread = threading.Thread(target=self._loop.run_forever, name="web", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._board.on_news = lambda: None
        asyncio.run_coroutine_threadsafe(self._shut_down(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _shut_down(self) -> None:
        requests = asyncio.all_tasks() - {asyncio.current_task()}
        for request in requests:
            request.cancel()
        await asyncio.gather(*requests, return_exceptions=True)
        await self._runner.cleanup()

    def _tell_viewers(self) -> None:
        self._loop.call_soon_threadsafe(self._wake)

    def _wake(self) -> None:
        self._news.set()
        self._news = asyncio.Event()

    @web.middleware
    async def _guard(
        self,
        request: web.Request,
        handler: Callable[[web.Request], Awaitable[web.StreamResponse]],
    ) -> web.StreamResponse:
        token = request.query.get("token", "")
        if why := self._access.refusal(request.method, request.path, token, request.headers):
            return web.Response(status=403, text=why)
        try:
            return await handler(request)
        except (InputError, OSError) as error:
            return web.Response(status=409, text=str(error))

    async def _page(self, _: web.Request) -> web.Response:
        return web.Response(body=self._packed_page, content_type="text/html", headers=_PACKED)

    async def _state(self, request: web.Request) -> web.Response:
        asked = time.monotonic()
        if request.query.get("version") == str(self._board.version):
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._news.wait(), HOLD_SECONDS)
        await asyncio.sleep(GATHER_SECONDS)
        return _json({"held": time.monotonic() - asked} | self._board.overview())

    async def _details(self, request: web.Request) -> web.Response:
        return _json(self._board.details(request.query.get("robot", "")))

    async def _press(self, request: web.Request) -> web.Response:
        action, robot = request.match_info["action"], request.query.get("robot", "")
        if action == "forget":
            self._board.forget(robot)
            return web.Response(text="removed until it is heard again")
        self._board.check_heard(robot)
        if action == "reset":
            self._board.check_latest(robot, request.query.get("seen", ""))
        return web.Response(text=await asyncio.to_thread(self._call, robot, action))

    def _asked_for(self, request: web.Request) -> LiveIncident:
        return self._board.incident(request.query.get("robot", ""), request.query.get("serial", ""))

    async def _incident(self, request: web.Request) -> web.Response:
        """Lead to the report, at the place in it where the incident begins."""
        _, _, seconds = await asyncio.to_thread(locate, self._asked_for(request))
        raise web.HTTPSeeOther(f"report?{request.rel_url.raw_query_string}#at={seconds:.2f}")

    async def _report(self, request: web.Request) -> web.Response:
        incident = self._asked_for(request)
        async with self._one_report:
            origin, capture, _ = await asyncio.to_thread(locate, incident)
            page = await build_report(origin, capture)
        name = time.strftime("incident-%Y%m%d-%H%M%S.html", time.localtime(incident.time))
        how = "attachment" if "save" in request.query else "inline"
        headers = {
            "Content-Security-Policy": _REPORT_POLICY,
            "Content-Disposition": f'{how}; filename="{name}"',
        }
        return web.Response(body=page, content_type="text/html", charset="utf-8", headers=headers)


def _is_our_fault(record: logging.LogRecord) -> bool:
    """A garbled request is answered with its cause, and needs no traceback here."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)


def _json(content: dict[str, Any]) -> web.Response:
    body = gzip.compress(json.dumps(content, allow_nan=False).encode(), 1)
    return web.Response(body=body, content_type="application/json", headers=_PACKED)
