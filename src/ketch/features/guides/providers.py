"""Agents whose turns another vendor's program runs."""

import shlex
from typing import cast, get_args

from ketch.config.settings import McpServer, PermissionMode
from ketch.engine.profiles import OWN_PROVIDER, Profile, Provider
from ketch.errors import UsageError
from ketch.features.guides.reading import GuideFile
from ketch.text import did_you_mean, one_line

_NAMES = (*get_args(Provider), OWN_PROVIDER)


def provider_named(written: str) -> Provider | None:
    """None for ketch itself."""
    name = written.lower().replace("-", "_") or OWN_PROVIDER
    if name not in _NAMES:
        hint = "" if name == "opencode" else did_you_mean(name, _NAMES)
        raise UsageError(
            f"There is no provider {one_line(written, 40)}.{hint} There are: {', '.join(_NAMES)}."
            " Any other program is acp, with a `command`."
        )
    return None if name == OWN_PROVIDER else cast(Provider, name)


def profile_of(
    file: GuideFile,
    mode: PermissionMode | None,
    servers: dict[str, McpServer],
    chosen: str | None,
) -> Profile | None:
    """With another provider `chosen`, what the file says to its own program is left out."""
    try:
        own = provider_named(file.text("provider"))
    except UsageError as error:
        raise UsageError(f"{file.path}: {error}") from error
    provider = own if chosen is None else provider_named(chosen)
    if provider is None:
        return None
    is_own = provider == own
    command = _command(file) if is_own or (own is None and provider == "acp") else []
    if provider == "acp" and not command:
        raise file.mistake("the provider acp needs a command, as in `command: opencode acp`")
    transport = file.text("transport").lower() if is_own else ""
    if transport not in ("", "structured", "tmux"):
        raise file.mistake("transport is structured or tmux")
    if transport == "tmux" and provider != "claude_code":
        raise file.mistake("transport: tmux is only for the provider claude_code")
    native_agent = file.text("nativeagent") if is_own else ""
    if native_agent and provider == "codex":
        raise file.mistake("Codex has no native_agent")
    model = file.text("model") if is_own else ""
    eager = "eagerinboxdelivery"
    return Profile(
        name=file.given_name(),
        provider=provider,
        command=command,
        transport="tmux" if transport == "tmux" else "structured",
        eager_inbox_delivery=file.flag(eager, False) if file.text(eager) else None,
        role=file.text("role"),
        model=None if model.lower() in ("", "inherit") else model,
        permission_mode=mode,
        mcp_servers=servers,
        native_agent=native_agent,
        prompt=file.document.body,
    )


def _command(file: GuideFile) -> list[str]:
    """`args` may follow it, as in an editor's settings."""
    command = _words(file, "command")
    return [*command, *_words(file, "args")] if command else []


def _words(file: GuideFile, key: str) -> list[str]:
    """A list, or a line that is split as a shell would. No shell runs it."""
    written = file.document.fields.get(key) or []
    if isinstance(written, str):
        try:
            written = shlex.split(written)
        except ValueError as error:
            raise file.mistake(f"{key}: {str(error).lower()}") from error
    # YAML has made 8 of 010, and False of no.
    if not isinstance(written, list) or not all(isinstance(word, str) for word in written):
        raise file.mistake(
            f"{key} is a line or a list of words, with numbers and flags such as true in quotes"
        )
    return written
