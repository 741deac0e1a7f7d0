"""Give a session a message with its files: all of it, or nothing."""

import asyncio
from collections.abc import Sequence

from starlette.exceptions import HTTPException

from ketch import events
from ketch.engine.entries import Entry, Note
from ketch.engine.workspace import Workspace
from ketch.frontends.server.hosting import Hosted
from ketch.text import one_line


async def deliver(
    hosted: Hosted, prompt: events.Prompt, names: Sequence[str], may_steer: bool
) -> int:
    """Returns the id of the last event before it."""
    with hosted.in_use():
        async with hosted.one_message:
            _require_free(hosted, may_steer)
            inbox = hosted.session.runtime.inbox
            before = {id(entry): entry for entry in inbox}
            try:
                await _attach(hosted, names)
                _require_free(hosted, may_steer)
            except HTTPException:
                inbox[:] = [e for e in inbox if id(e) in before or not _is_attachment(e)]
                raise
            after = hosted.bus.last_seq
            hosted.session.send(events.Steer(prompt.text, prompt.images))
            return after


def _require_free(hosted: Hosted, may_steer: bool) -> None:
    if hosted.session.runtime.commands.holds_session:
        raise HTTPException(409, "A command is running. Stop it, or wait for it to end.")
    if hosted.is_busy and not may_steer:
        raise HTTPException(409, "The session is busy. Wait, cancel it, or set steer.")


async def _attach(hosted: Hosted, names: Sequence[str]) -> None:
    for name in names:
        if not await asyncio.to_thread(_is_in_project, hosted.session.runtime.workspace, name):
            raise HTTPException(403, f"{one_line(name)} is outside the project.")
    for name in names:
        if error := (await hosted.command(f"/attach {name}")).error:
            raise HTTPException(400, error)


def _is_in_project(workspace: Workspace, name: str) -> bool:
    return "\0" not in name and workspace.contains(workspace.resolve(name.strip()))


def _is_attachment(entry: Entry) -> bool:
    return isinstance(entry, Note) and not entry.topic and entry.envelope is None
