"""From the command line's flags to a session."""

import argparse
import os
from typing import Any

from ketch.api import Session, with_provider
from ketch.config import jsonc, mcp_files, userfiles
from ketch.config.paths import absolute
from ketch.errors import UsageError
from ketch.events import Answer, Request
from ketch.frontends.cli import console, parser


def session(options: argparse.Namespace, has_own_dialogs: bool = False) -> Session:
    given = {
        "maxTurns": options.max_turns,
        "maxBudget": options.budget,
        "effortLevel": options.effort,
        "teammateMode": options.teammate_mode,
        "mcpServers": _mcp_servers(options.mcp_config) or None,
    }
    settings = parser.permission_settings(options)
    resume = options.latest if options.resume is None else options.resume
    made = Session(
        cwd=options.cwd,
        model=options.model,
        agent=options.agent,
        until=options.until,
        team=options.team,
        resume=False if options.new else resume,
        fork=options.fork and not options.new,
        add_dirs=[absolute(path) for path in options.add_dir],
        settings=settings | {key: value for key, value in given.items() if value is not None},
        timeout=options.timeout,
        context=_context(options.context),
        append_system_prompt=options.append_system_prompt,
        json_schema=_read_schema(options.json_schema) if options.json_schema else None,
        respond=_respond if console.is_terminal() and not has_own_dialogs else None,
        interactive=has_own_dialogs,
        trust=options.trust,
        bare=options.bare,
    )
    return with_provider(made, getattr(options, "provider", None))  # only `ketch launch` has one


async def _respond(request: Request) -> Answer:
    from ketch.frontends.cli import answering

    return await answering.respond(request)


def _context(name: str | None) -> str | None:
    """A file on the command line is named from the shell's folder, whatever --cwd says."""
    is_file = name and not name.isidentifier() and os.path.isfile(name)  # noqa: PTH113
    return str(absolute(name)) if name and is_file else name


def _json_given(flag: str, value: str) -> tuple[str, str]:
    """The text of a flag that takes JSON or a file's name, and what to call it in a message."""
    if value.lstrip().startswith("{"):
        return value, flag
    text = userfiles.read_text(absolute(value))
    if text is None:
        raise UsageError(f"{flag}: there is no file {value}.")
    return text, value


def _read_schema(given: str) -> dict[str, Any]:
    text, source = _json_given("--json-schema", given)
    root = jsonc.parse(text, source)
    if root is None or not isinstance(root.value, dict):
        raise UsageError(f"{source}: expected a JSON Schema, as in {{...}}.")
    return root.value


def _mcp_servers(given: list[str]) -> dict[str, Any]:
    servers: dict[str, Any] = {}
    warnings: list[str] = []
    for each in given:
        servers |= mcp_files.servers_in(*_json_given("--mcp-config", each), warnings)
    for warning in warnings:
        console.note(f"ketch: {warning}")
    return servers
