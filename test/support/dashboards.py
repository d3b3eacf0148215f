"""Start dashboards and talk to them, for their tests and benchmark."""

import http.client
import re
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from surprise_monitor.pages.dashboard.access import Access, listen
from surprise_monitor.pages.dashboard.server import Server

JSON = {"Content-Type": "application/json"}


def links_of(child):
    return re.findall(r"^dashboard: (http\S+)\n", child.log.read_text(), re.MULTILINE)


def values(status, incident=""):
    return {"status": status, "suspects": "", "fault": "", "incident": str(incident)}


def request(link, path, method="GET", headers=None):
    """Return the response, with its `body` as it was sent."""
    with closing(http.client.HTTPConnection(urlsplit(link).netloc, timeout=60)) as connection:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        response.body = response.read()
        return response


@contextmanager
def serving(board, as_if_on="127.0.0.1"):
    """Yield the link and the services that were called. It listens on loopback in any case."""
    calls, listener = [], listen("127.0.0.1", 0)
    port = listener.getsockname()[1]
    access = Access(as_if_on, port)

    def call(robot, service):
        calls.append((robot, service))
        return "done"

    with closing(Server(board, call, listener, access)):
        yield f"http://127.0.0.1:{port}/" + f"?token={access.token}" * bool(access.token), calls
