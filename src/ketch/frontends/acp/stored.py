"""The sessions in the ledger, those from the terminal included."""

import asyncio
import os
from datetime import UTC, datetime

from acp import schema

from ketch.config.paths import Paths
from ketch.errors import UsageError
from ketch.frontends.acp.opening import absolute_folder
from ketch.store.ledger import Ledger
from ketch.text import well_formed

_PAGE = 100


async def page(cwd: str | None, cursor: str | None) -> schema.ListSessionsResponse:
    if cursor and not (cursor.isdecimal() and len(cursor) < 10):
        raise UsageError(f"{cursor!r} is no cursor that an earlier list gave.")
    start = int(cursor or 0)
    end = start + _PAGE
    paths = await paths_in(cwd or "/")
    async with Ledger.open_existing(paths.ledger) as ledger:
        records = await ledger.sessions(paths.project if cwd else None, end + 1)
    sessions = [
        schema.SessionInfo(
            session_id=record.id,
            cwd=cwd or record.project,
            title=record.title or None,
            updated_at=datetime.fromtimestamp(record.updated, UTC).isoformat(),
        )
        for record in records[start:end]
    ]
    next_cursor = str(end) if len(records) > end else None
    return schema.ListSessionsResponse(sessions=sessions, next_cursor=next_cursor)


async def exists(cwd: str, session_id: str) -> bool:
    async with Ledger.open_existing((await paths_in(cwd)).ledger) as ledger:
        record = await ledger.get(well_formed(session_id))
    return record is not None and record.parent_id is None


async def paths_in(cwd: str) -> Paths:
    return await asyncio.to_thread(Paths.discover, absolute_folder(cwd), os.environ)
