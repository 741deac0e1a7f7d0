"""The password, and the cookies that stand for it."""

import math
import secrets
import time
from collections import deque
from urllib.parse import parse_qs

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from ketch.frontends.server import guards
from ketch.frontends.server.failures import refusal
from ketch.frontends.web.rendering import render

LOGIN_SECONDS = 24 * 3600
# Wrong passwords in a minute: from one address, and from all.
MAX_FAILURES, MAX_FAILURES_IN_ALL = 5, 60
_MAX_FORM_BYTES = 4096
_OPEN_PATHS = ("/login", "/health")


class Logins:
    def __init__(self, password: str, port: int) -> None:
        self._password = password
        # Browsers share cookies between ports.
        self._cookie = f"ketch_{port}"
        self._expiries: dict[str, float] = {}
        self._failures: deque[tuple[float, str]] = deque()

    def is_logged_in(self, request: Request) -> bool:
        return self._expiries.get(request.cookies.get(self._cookie, ""), 0) > time.time()

    def turn_away(self, request: Request) -> Response | None:
        path, headers = request.scope["path"], request.headers
        is_reading = request.method in guards.READING_METHODS
        names_origin = "origin" in headers or "sec-fetch-site" in headers
        is_visit = is_reading and headers.get("sec-fetch-mode") == "navigate"
        if (guards.is_from_elsewhere(headers) and not is_visit) or not (is_reading or names_origin):
            return refusal(403, "Only ketch's own page may send that.")
        if path in _OPEN_PATHS or path.startswith("/static/") or self.is_logged_in(request):
            return None
        if is_reading and "text/html" in headers.get("accept", ""):
            return _form(request, 401, session=path.removeprefix("/s/"))
        return refusal(401, "Log in first.")

    async def log_in(self, request: Request) -> Response:
        if request.method in guards.READING_METHODS:
            return RedirectResponse("/", 303) if self.is_logged_in(request) else _form(request, 200)
        fields = await _fields(request)
        session = fields.get("session", "")
        address = request.client.host if request.client else ""
        if seconds := self._seconds_locked(address):
            response = _form(request, 429, f"Too many tries. Wait {seconds} seconds.", session)
            response.headers["retry-after"] = str(seconds)
            return response
        if not guards.is_secret(fields.get("password", "").strip(), self._password.strip()):
            self._failures.append((time.monotonic(), address))
            return _form(request, 401, "That is not the password.", session)
        now, token = time.time(), secrets.token_urlsafe(32)
        self._expiries = {each: end for each, end in self._expiries.items() if end > now}
        self._expiries[token] = now + LOGIN_SECONDS
        response = RedirectResponse(f"/s/{session}" if session.isalnum() else "/", 303)
        is_tls = request.headers.get("origin", "").startswith("https:")
        response.set_cookie(
            self._cookie, token, LOGIN_SECONDS, httponly=True, samesite="strict", secure=is_tls
        )
        return response

    async def log_out(self, request: Request) -> Response:
        self._expiries.pop(request.cookies.get(self._cookie, ""), None)
        response = RedirectResponse("/login", 303)
        response.delete_cookie(self._cookie)
        return response

    def _seconds_locked(self, address: str) -> int:
        now = time.monotonic()
        while self._failures and self._failures[0][0] < now - 60:
            self._failures.popleft()
        own = [when for when, sender in self._failures if sender == address]
        if len(own) >= MAX_FAILURES:
            return math.ceil(own[0] + 60 - now)
        is_flooded = len(self._failures) >= MAX_FAILURES_IN_ALL
        return math.ceil(self._failures[0][0] + 60 - now) if is_flooded else 0


def theme_of(request: Request) -> str:
    """The page's script sets the cookie. Without one, the system's theme holds."""
    theme = request.cookies.get("ketch_theme", "")
    return theme if theme in ("light", "dark") else ""


def _form(request: Request, status: int, problem: str = "", session: str = "") -> Response:
    """The login leads on to that session."""
    values = {"session": session if session.isalnum() else "", "theme": theme_of(request)}
    return HTMLResponse(render("login.html", problem=problem, **values), status)


async def _fields(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_FORM_BYTES:
            raise HTTPException(413, "That is too long for a password.")
    return {name: values[0] for name, values in parse_qs(body.decode(errors="replace")).items()}
