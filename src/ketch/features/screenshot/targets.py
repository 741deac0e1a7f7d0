"""What the model named: a web address or a file."""

import os
import re
import socket
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec

from ketch.engine.workspace import Workspace
from ketch.errors import ToolError

_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]*:(?!\d+(?:[/?#]|$))"
_LOCAL_START = r"(localhost|[\w.-]+\.localhost|[\d.]{7,}|\[[\da-fA-F:]+\]|[\w.-]+(?=:\d))([:/?#]|$)"


class Site(msgspec.Struct, frozen=True):
    url: str
    host: str


class LocalFile(msgspec.Struct, frozen=True):
    path: Path
    # The query and the fragment.
    suffix: str = ""


def target_of(written: str, workspace: Workspace) -> Site | LocalFile:
    written = written.strip()
    if os.path.lexists(path := workspace.resolve(written)):
        return LocalFile(path)
    is_file_url = written.lower().startswith("file:")
    if not is_file_url and (re.match(_SCHEME, written) or re.match(_LOCAL_START, written)):
        return site_of(written)
    name = re.split(r"[?#]", written)[0]
    suffix = written.removeprefix(name)
    if is_file_url:
        name = unquote(re.sub(r"(?i)^file:(//(localhost(?=/))?)?", "", name))
    return LocalFile(workspace.resolve(name), suffix)


def site_of(written: str) -> Site:
    """The address is put together again, so that the browser reads the host that was judged."""
    if not re.match(_SCHEME, written):
        written = f"{'http' if re.match(_LOCAL_START, written) else 'https'}://{written}"
    try:
        parts = urlsplit(written)
        host, port = _canonical(parts.hostname or ""), parts.port
    except ValueError as error:
        raise ToolError(f"That is not a valid URL: {error}.") from error
    if parts.scheme not in ("http", "https"):
        raise ToolError("Only http and https URLs, and files, can be opened.")
    if not re.fullmatch(r"[a-z0-9_.-]+|[0-9a-f:.]+", host) or "\\" in parts.netloc:
        raise ToolError("That URL has no valid host.")
    if "@" in parts.netloc:
        raise ToolError("A URL cannot hold a user or a password. Use a saved login.")
    place = (f"[{host}]" if ":" in host else host) + ("" if port is None else f":{port}")
    return Site(parts._replace(netloc=place).geturl(), host)


def _canonical(host: str) -> str:
    host = host.encode("idna").decode().lower().rstrip(".")
    if re.fullmatch(r"[0-9a-fx.]+", host):
        with suppress(OSError):  # it is a name, and no other spelling of an IPv4 address
            return socket.inet_ntoa(socket.inet_aton(host))
    return host
