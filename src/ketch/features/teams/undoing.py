"""Let a session's undo cover what its agents changed in its own tree."""

import asyncio
import sqlite3
from functools import partial

import msgspec

from ketch.engine import entries
from ketch.engine.entries import Checkpoint, State, path_of
from ketch.engine.runtime import Runtime
from ketch.features.teams.books.books import Books
from ketch.features.teams.desk import Desk

_KEY = "teams.checkpoints"


class SharedUndo:
    def __init__(self, runtime: Runtime, desk: Desk) -> None:
        self._runtime = runtime
        self._desk = desk
        self._copying = asyncio.Lock()
        # An undo does not move it back, or what was undone would be copied again.
        marks = (e for e in reversed(runtime.conversation.entries) if isinstance(e, State))
        self._copied_up_to = next((int(each.value) for each in marks if each.key == _KEY), 0)

    async def catch_up(self) -> None:
        async with self._copying:
            writers = await self._desk.read(_writers)
            if not writers:
                return
            rows = await self._runtime.database.read(partial(self._new_rows, writers))
            if rows:
                copies = [self._in_own_tree(entries.decode(body)) for _, body in rows]
                if kept := [each for each in copies if each.changes]:
                    await self._runtime.conversation.append(*kept, State(_KEY, rows[-1][0]))
                self._copied_up_to = rows[-1][0]

    def _new_rows(self, writers: list[str], db: sqlite3.Connection) -> list[tuple[int, str]]:
        query = (
            "SELECT position, body FROM entries WHERE position > ? "
            "AND session_id IN (SELECT value FROM json_each(?)) "
            """AND body LIKE '{"type":"checkpoint"%' ORDER BY position"""
        )
        among = msgspec.json.encode(writers).decode()
        return db.execute(query, (self._copied_up_to, among)).fetchall()

    def _in_own_tree(self, checkpoint: entries.Entry) -> Checkpoint:
        assert isinstance(checkpoint, Checkpoint)
        workspace, project = self._runtime.workspace, self._runtime.config.paths.project
        changes = [c for c in checkpoint.changes if workspace.contains(path_of(c.path, project))]
        return msgspec.structs.replace(checkpoint, changes=changes)


def _writers(books: Books) -> list[str]:
    return [agent.id for agent in books.agents if agent.may_write]
