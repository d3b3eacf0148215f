"""Where the dashboard listens, and whom it answers."""

from __future__ import annotations

import ipaddress
import secrets
import socket
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

import psutil

from surprise_monitor.errors import InputError

HOST, PORT = "127.0.0.1", 8750
TOKEN_BYTES = 16  # 128 bits cannot be guessed


def listen(host: str, port: int) -> socket.socket:
    """Port 0 takes any free one."""
    if not 0 <= port <= 65535:
        raise InputError(f"port must be from 0 to 65535, found {port}")
    if not host:
        raise InputError(f"host is empty; give {HOST} for this computer, or 0.0.0.0 for others too")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
        raise InputError(
            f"cannot listen on host {host}, port {port}: {error}; choose another `port` or `host`"
        ) from None


def _is_loopback(name: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(name).is_loopback
    return name == "localhost"


class Access:
    """`address` and `port` are those that the socket is bound to."""

    def __init__(self, address: str, port: int) -> None:
        self._address, self._port = address, port
        self.token = "" if _is_loopback(address) else secrets.token_urlsafe(TOKEN_BYTES)

    def links(self) -> list[str]:
        """Return a link for each address that is listened on, those for other devices first."""
        addresses, bound = [self._address], ipaddress.ip_address(self._address)
        if bound.is_unspecified:
            family = socket.AF_INET6 if bound.version == 6 else socket.AF_INET
            own = (one for card in psutil.net_if_addrs().values() for one in card)
            # A browser cannot open an address with a zone, such as fe80::1%eth0.
            usable = [one.address for one in own if one.family == family and "%" not in one.address]
            addresses = sorted(usable, key=_is_loopback)
        query = f"?token={self.token}" if self.token else ""
        hosts = (f"[{address}]" if bound.version == 6 else address for address in addresses)
        return [f"http://{host}:{self._port}/{query}" for host in hosts]

    def refusal(self, method: str, path: str, token: str, headers: Mapping[str, str]) -> str:
        """Return why a request is refused, or nothing."""
        host = headers.get("Host", "")
        if not (self.token or _is_loopback(_hostname(host))):
            # Another site can point its own name at 127.0.0.1, and would then be our origin.
            return f"Open the dashboard as localhost or {HOST}."
        if _is_from_another_site(method, path, host, headers):
            return "Other sites' pages may not use the dashboard."
        if self.token and not secrets.compare_digest(ascii(token), ascii(self.token)):
            return "Open the link that dashboard_node printed. Its token is new at each start."
        return ""


def _hostname(host: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{host}").hostname or ""
    return ""


def _is_from_another_site(method: str, path: str, host: str, headers: Mapping[str, str]) -> bool:
    if "Origin" in headers and headers["Origin"].partition("://")[2] != host:
        return True
    # No other site can send this type without asking first, and we never agree.
    if method == "POST" and headers.get("Content-Type") != "application/json":
        return True
    follows_a_link = path == "/" and headers.get("Sec-Fetch-Dest") == "document"
    return headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and not follows_a_link
