"""Run a line as a prompt or as a slash command. Either way a Result ends it."""

import asyncio
from collections.abc import AsyncGenerator
from importlib import import_module
from pathlib import Path

from ketch.api import Session, runtime_of
from ketch.engine.events import NEW_SESSION
from ketch.engine.slash import INTERRUPTED
from ketch.errors import UsageError
from ketch.events import CommandFinished, Event, Notice, Result, ToolFinished


async def run(session: Session, text: str, typed_text: str) -> AsyncGenerator[Event]:
    """`typed_text` is the part that the person wrote."""
    if typed_text.startswith("/") and await _is_command(session, typed_text):
        events = _command(session, typed_text)
    else:
        events = _prompt(session, text, typed_text)
    try:
        async for event in events:
            yield event
    finally:
        await events.aclose()


async def _is_command(session: Session, text: str) -> bool:
    from ketch.frontends import typed

    return await typed.is_command_of(session, text)


async def _command(session: Session, line: str) -> AsyncGenerator[Event]:
    event = shell = None
    async for event in session.command(line):
        if isinstance(event, ToolFinished):
            shell = event
        yield event
    if isinstance(event, Result):
        return
    assert isinstance(event, CommandFinished)
    if event.is_usage_error:
        raise UsageError(await _if_of_the_screen(session, event.command) or event.error)
    if shell is None:
        yield _result(session, _with_advice(event), event.error)
    else:
        failure = "The command failed." if shell.is_error else None
        yield _result(session, shell.text, event.error or failure)


async def _if_of_the_screen(session: Session, name: str) -> str | None:
    """Or it would be answered with the nearest name, such as /team for /theme."""
    if any(name in (info.name, *info.aliases) for info in await session.commands()):
        return None
    own_commands = await asyncio.to_thread(import_module, "ketch.frontends.tui.own_commands")
    return f"/{name} needs the terminal UI. Run `ketch`." if own_commands.find(name, "") else None


def _with_advice(finished: CommandFinished) -> str:
    """Only the full-screen UI can go over to another session."""
    if finished.open_session is None:
        return finished.text
    if finished.open_session == NEW_SESSION:
        return "Run `ketch` again for a new session."
    return f"{finished.text}\nOpen it with `ketch -r {finished.open_session[:8]}`."


def _result(session: Session, text: str, error: str | None) -> Result:
    if error is None:
        return Result(session.id, text, False, "done")
    return Result(
        session.id, text, True, "interrupted" if error == INTERRUPTED else "failed", error
    )


async def _prompt(session: Session, text: str, typed_text: str) -> AsyncGenerator[Event]:
    names, handover = await _mentions(session, typed_text)
    for name in names:
        async for event in session.command(f"/attach {name}"):
            if not isinstance(event, CommandFinished) or event.error is None:
                yield event
            elif event.error == INTERRUPTED:
                yield _result(session, "", INTERRUPTED)
                return
            else:
                yield Notice(f"Not attached: {event.error}", "warning", seq=event.seq)
    async for event in session.prompt(text + handover):
        yield event


async def _mentions(session: Session, text: str) -> tuple[list[str], str]:
    """The files to attach, and what to add for the agents that it names."""
    if "@" not in text:
        return [], ""
    from ketch.frontends import typed

    status = await session.status()
    cwd, agents = Path(status.cwd), [agent.name for agent in status.agents]
    config = runtime_of(session).config
    names = await asyncio.to_thread(typed.mentions, text, cwd)
    return names, await asyncio.to_thread(typed.handover, text, cwd, config, agents)
