"""A server's definition, with its variables filled in."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec

from ketch.config.paths import Paths
from ketch.config.settings import McpServer
from ketch.engine.secrets import Secrets
from ketch.errors import KetchError

_REFERENCE = r"\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^{}]*))?\}"
_SECRET_NAME = r"(?i)auth|key|token|secret|passw|cookie|credential|(?:\b|_)pat\b"


class ServerError(KetchError):
    """Why a server cannot be used, as a sentence that follows its name."""


class Host(msgspec.Struct, frozen=True):
    """What servers need of a session, or of a command that has none."""

    paths: Paths
    # Where servers run. It moves with the session.
    root: Callable[[], Path]
    environ: Mapping[str, str]
    secrets: Secrets
    warn: Callable[[str], None]
    keeps_files: bool = True

    def variables(self) -> dict[str, str]:
        """A server does not inherit the providers' keys, but its definition may name one."""
        folders = dict.fromkeys(("workspaceFolder", "CLAUDE_PROJECT_DIR"), str(self.root()))
        return {**os.environ, **self.environ, **folders}


def transport_of(server: McpServer) -> Literal["stdio", "http", "sse"]:
    if server.type is not None:
        return "http" if server.type == "streamable-http" else server.type
    if server.command or not server.url:
        return "stdio"
    return "sse" if server.url.partition("?")[0].rstrip("/").endswith("/sse") else "http"


def expand(text: str, variables: Mapping[str, str], missing: list[str]) -> str:
    """Fill in `${VAR}` and `${VAR:-default}`, once. What is unset goes into `missing`."""

    def value(found: re.Match[str]) -> str:
        name, default = found.groups()
        if default is not None:
            return variables.get(name) or default
        if name not in variables:
            missing.append(name)
        return variables.get(name, found[0])

    return re.sub(_REFERENCE, value, text) if "${" in text else text


def resolve(server: McpServer, host: Host) -> McpServer:
    """The definition as it is used. A program's `cwd` is then absolute."""
    missing: list[str] = []
    server = _filled(server, host.variables(), missing)
    if missing:
        names = ", ".join(dict.fromkeys(missing))
        raise ServerError(f"Its definition needs {names}, which the environment does not set.")
    if transport_of(server) != "stdio":
        _check_address(server)
        return server
    if not server.command:
        raise ServerError('Its definition needs a "command", or a "url" and the type http.')
    folder = host.root() / os.path.expanduser(server.cwd or ".")  # noqa: PTH111
    command = os.path.expanduser(server.command)  # noqa: PTH111
    if "/" in command and not (folder / command).exists() and host.root() != host.paths.project:
        # What git ignores, such as .venv, is only in the main checkout.
        command = str(host.paths.project / (server.cwd or ".") / command)
    return msgspec.structs.replace(server, command=command, cwd=str(folder))


def secrets_of(server: McpServer, variables: Mapping[str, str]) -> Iterator[str]:
    server = _filled(server, variables, [])
    named = [*server.env.items(), *server.headers.items()]
    for flag, following in zip(server.args, [*server.args[1:], ""], strict=False):
        name, has_value, value = flag.partition("=")
        if has_value or flag.startswith("-"):
            named.append((name, value if has_value else following))
    for name, value in named:
        if re.search(_SECRET_NAME, name) and not value.startswith(("/", "~", ".", "-", "http")):
            yield re.sub(r"(?i)^(bearer|basic|token) +", "", value).strip()
    if server.oauth and server.oauth.client_secret:
        yield server.oauth.client_secret


def _filled(server: McpServer, variables: Mapping[str, str], missing: list[str]) -> McpServer:
    def fill(value: Any) -> Any:
        if isinstance(value, msgspec.Struct):
            return msgspec.structs.replace(value, **fill(msgspec.structs.asdict(value)))
        if isinstance(value, dict):
            return {key: fill(item) for key, item in value.items()}
        if isinstance(value, list):
            return [fill(item) for item in value]
        return expand(value, variables, missing) if isinstance(value, str) else value

    filled: McpServer = fill(server)
    return filled


def _check_address(server: McpServer) -> None:
    if not re.match(r"(?i)https?://[^/\s]", server.url or ""):
        raise ServerError('Its definition needs a "url" that starts with http:// or https://.')
    for name, value in server.headers.items():
        is_name = re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII)
        if not is_name or not re.fullmatch(r"[\t -~]*", value.strip()):
            raise ServerError(f"Its header {name!r} must be one line of ASCII.")
