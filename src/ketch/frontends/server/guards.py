"""What every request must pass before a route sees it."""

import hmac
import ipaddress
import os
import re
from collections.abc import Callable, Collection, Mapping

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ketch.frontends.server.failures import refusal
from ketch.llm.transport import is_loopback
from ketch.text import one_line

MAX_BODY_BYTES = 32 * 1024 * 1024
READING_METHODS = ("GET", "HEAD")
_TOO_LARGE = "The body is over 32 MB."
_HEADERS = {
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
}
# Returns the answer to a request that may not go on.
Doorkeeper = Callable[[Request], Response | None]


class Hosts:
    """The names that the server answers to. Any other may be a page that has rebound its own."""

    def __init__(self, bound_to: str, port: int, also: Collection[str]) -> None:
        self.port = port
        self._is_local = is_loopback(bound_to)
        own = [] if self._is_local else [os.uname().nodename, bound_to]
        self._names = {name.lower() for name in (*own, *also)}

    def admits(self, header: str) -> bool:
        found = re.fullmatch(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?", header.lower())
        name = (found[1] or found[2]) if found else ""
        return is_loopback(name) or name in self._names or (not self._is_local and _is_ip(name))


def is_secret(given: str, secret: str) -> bool:
    return hmac.compare_digest(*(each.encode("utf-8", "surrogatepass") for each in (given, secret)))


def is_from_elsewhere(headers: Mapping[str, str]) -> bool:
    """Whether a browser says that another site's page has sent it."""
    if "origin" in headers:
        return headers["origin"].lower().partition("://")[2] != headers["host"].lower()
    return headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none")


class Guard:
    def __init__(self, app: ASGIApp, hosts: Hosts, doorkeeper: Doorkeeper) -> None:
        self._app = app
        self._hosts = hosts
        self._doorkeeper = doorkeeper

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if scope["path"].startswith("/static/"):
                    headers["cache-control"] = "no-cache"
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        app = self._objection(scope) or self._app
        await app(scope, _limited(receive), with_headers)

    def _objection(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if not self._hosts.admits(host := headers.get("host", "")):
            advice = "If that is its name, start it with --allow-host."
            return refusal(421, f"This server does not answer to {one_line(host, 80)}. {advice}")
        if turned_away := self._doorkeeper(Request(scope)):
            return turned_away
        length = headers.get("content-length", "")
        is_too_large = length.isdecimal() and (len(length) > 12 or int(length) > MAX_BODY_BYTES)
        return refusal(413, _TOO_LARGE) if is_too_large else None


def _limited(receive: Receive) -> Receive:
    """For a body that does not declare its length."""
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > MAX_BODY_BYTES:
            raise HTTPException(413, _TOO_LARGE)
        return message

    return counting


def _is_ip(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
