"""Run a line as a prompt or as a slash command. Either way a Result ends it."""

import asyncio
from collections.abc import AsyncGenerator
from pathlib import Path

from ketch.api import Session
from ketch.errors import UsageError
from ketch.events import CommandFinished, Event, Notice, Result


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

    infos = await session.commands()
    return typed.is_command(text, [name for info in infos for name in (info.name, *info.aliases)])


async def _command(session: Session, line: str) -> AsyncGenerator[Event]:
    event = None
    async for event in session.command(line):
        yield event
    assert isinstance(event, CommandFinished)
    if event.is_usage_error:
        raise UsageError(event.error)
    has_failed = event.error is not None
    yield Result(
        session.id, event.text, has_failed, "failed" if has_failed else "done", event.error
    )


async def _prompt(session: Session, text: str, typed_text: str) -> AsyncGenerator[Event]:
    if "@" in typed_text:
        from ketch.frontends import typed

        cwd = Path((await session.status()).cwd)
        for name in await asyncio.to_thread(typed.mentions, typed_text, cwd):
            async for event in session.command(f"/attach {name}"):
                problem = event.error if isinstance(event, CommandFinished) else None
                yield (
                    Notice(f"Not attached: {problem}", "warning", seq=event.seq)
                    if problem
                    else event
                )
    async for event in session.prompt(text):
        yield event
