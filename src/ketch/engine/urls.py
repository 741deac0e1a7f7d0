"""A web address, in the one spelling that rules judge and that the request uses."""

import re
from urllib.parse import urlsplit

import msgspec

from ketch.errors import ToolError
from ketch.llm.transport import is_loopback, joined_url
from ketch.text import one_line

MAX_URL_CHARACTERS = 8000
_SCHEME = r"(?i)[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))"


class Target(msgspec.Struct, frozen=True):
    url: str
    scheme: str
    # In lower case and ASCII. An IPv6 address has its brackets.
    host: str
    port: int

    @property
    def aliases(self) -> list[str]:
        # Rules read `domain:*` as they do `git:*`, which matches the bare word.
        return [f"domain:{self.host}", f"domain:{self.host}:{self.port}", "domain"]

    @property
    def bare_host(self) -> str:
        return self.host.strip("[]")


def target_of(link: str, base: Target | None = None) -> Target:
    link = link.strip()
    if len(link) > MAX_URL_CHARACTERS:
        raise ToolError(f"The URL is over {MAX_URL_CHARACTERS} characters.")
    try:
        written = link if base else _with_scheme(link)
        parts = urlsplit(joined_url(base.url if base else None, written))
        if parts.scheme not in ("http", "https"):
            raise ToolError(f"Only http and https URLs can be fetched, not {one_line(link, 80)}.")
        if "@" in parts.netloc:
            raise ToolError("The URL holds a user name or a password. Leave them out.")
        host = (parts.hostname or "").rstrip(".")
        host = f"[{host}]" if ":" in host else host
        netloc = host if parts.port is None else f"{host}:{parts.port}"
        path = re.sub(r"%[0-9a-fA-F]{2}", _plain_if_harmless, parts.path)
        url = joined_url(None, parts._replace(netloc=netloc, path=path, fragment="").geturl())
        if not host or urlsplit(url).netloc != netloc:
            raise ValueError("its host is malformed")
    except ValueError as error:
        raise ToolError(f"{one_line(link, 200)!r} is not a valid URL ({error}).") from error
    usual_port = 443 if parts.scheme == "https" else 80
    return Target(url, parts.scheme, host, usual_port if parts.port is None else parts.port)


def _with_scheme(link: str) -> str:
    if re.match(_SCHEME, link):
        return link
    link = link.removeprefix("//")
    is_local = is_loopback(urlsplit(f"//{link}").hostname or "")
    return f"http://{link}" if is_local else f"https://{link}"


def _plain_if_harmless(escape: re.Match[str]) -> str:
    """A rule about /admin must also hold for /%61dmin."""
    character = chr(int(escape[0][1:], 16))
    return character if re.fullmatch(r"[A-Za-z0-9_~.-]", character) else escape[0]
