"""Undo, rewind and redo: work out what each would do, and then do it."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

import msgspec

from ketch.engine.conversation import Conversation
from ketch.engine.entries import Entry, FileChange, Note, Rewind, live_positions
from ketch.errors import UsageError
from ketch.features.checkpoints import contents, history, restoring
from ketch.features.checkpoints.bracket import MAX_EDITED_BYTES
from ketch.features.checkpoints.contents import FOLDER, Blobs, Look
from ketch.text import counted

_NAMED_TO_THE_MODEL = 30


class Undo(msgspec.Struct):
    """A plan, and once it has been carried out, what came of it."""

    title: str
    keep: int | None
    is_redo: bool = False
    # From each path's state now to the one that it gets.
    changes: list[FileChange] = []
    # Paths where someone else's edits stay.
    kept: list[str] = []
    failed: list[str] = []
    not_covered: list[str] = []

    def lines(self) -> list[str]:
        rows = [(_verb(change), change.path) for change in self.changes if not _is_folder(change)]
        rows += [("keep", f"{path} (edited since)") for path in self.kept]
        rows += [("failed", problem) for problem in self.failed]
        listed = [f"  {verb:<8}{subject}" for verb, subject in rows] or ["  No files change."]
        return [self.title, *listed, *(f"Not covered: {gap}." for gap in self.not_covered)]


class Undoer:
    def __init__(self, conversation: Conversation, root: Path, blobs: Blobs) -> None:
        self._conversation = conversation
        self._root = root
        self._blobs = blobs

    async def plan_undo(self) -> Undo:
        turns = len(history.turn_starts(self._conversation.entries))
        if not turns:
            raise UsageError("There is nothing to undo.")
        return await self.plan_rewind(turns)

    async def plan_rewind(self, turn: int, files: bool = True, chat: bool = True) -> Undo:
        """Back to just before a turn."""
        entries = self._conversation.entries
        start = history.start_of_turn(entries, turn)
        last = len(history.turn_starts(entries))
        turns = f"turn {turn}" if turn == last else f"turns {turn} to {last}"
        scope = "files and conversation" if files and chat else "files" if files else "conversation"
        undo = Undo(f"Undo {turns} ({scope}):", start if chat else None)
        if files:
            live = [entries[at] for at in live_positions(entries) if at >= start]
            undo.not_covered = history.gaps_in(live)
            await asyncio.to_thread(self._plan_files, undo, entries[start:])
        return undo

    async def plan_redo(self) -> Undo:
        entries = self._conversation.entries
        start = history.latest_undo(entries)
        undo = Undo("Redo:", start, is_redo=True)
        await asyncio.to_thread(self._plan_files, undo, entries[start:])
        return undo

    async def carry_out(self, undo: Undo) -> None:
        """Files first: if it is cut short, running it again finishes the job."""
        conversation = self._conversation
        await asyncio.to_thread(self._restore, undo)
        entries: list[Entry] = [Rewind(undo.keep, undo.changes, undo.is_redo)]
        if undo.keep is None and undo.changes:
            names = [change.path for change in undo.changes]
            listed = ", ".join(names[:_NAMED_TO_THE_MODEL])
            note = Note(f"The user undid your changes to {counted(len(names), 'path')}: {listed}")
            entries += [*conversation.unanswered_calls(), note]
        await conversation.append(*entries)

    def _plan_files(self, undo: Undo, entries: Sequence[Entry]) -> None:
        for name, runs in history.runs_by_path(entries).items():
            current, latest = self._look(name), runs[-1]
            is_as_left = not current.obstacle and history.is_same(current.state, latest.after)
            is_back = not current.obstacle and current.state == runs[0].before
            if not is_back and (not is_as_left or len(runs) > 1):
                undo.kept.append(name)
            if is_back or not is_as_left or current.state == latest.before:
                continue
            if self._blobs.get(latest.before) is None:
                undo.failed.append(f"{name}: its earlier content is no longer stored")
            else:
                undo.changes.append(FileChange(name, current.state, latest.before))

    def _restore(self, undo: Undo) -> None:
        deepest_first = sorted(undo.changes, key=lambda change: -change.path.count("/"))
        cleared = [change for change in deepest_first if self._clear(undo, change)]
        undo.changes = [change for change in reversed(cleared) if self._create(undo, change)]
        undo.changes.sort(key=lambda change: change.path)

    def _clear(self, undo: Undo, change: FileChange) -> bool:
        current = self._look(change.path)
        if current.obstacle or current.state != change.before:  # while the plan was on show
            undo.kept.append(change.path)
            return False
        try:
            self._blobs.put(current)
            restoring.clear(contents.path_of(change.path, self._root), current, change.after)
        except OSError as error:
            undo.failed.append(f"{change.path}: {error.strerror}")
            return False
        return True

    def _create(self, undo: Undo, change: FileChange) -> bool:
        data = self._blobs.get(change.after)
        try:
            if data is None:
                raise FileNotFoundError(0, "its earlier content is no longer stored")
            if change.after is not None:
                restoring.create(contents.path_of(change.path, self._root), change.after, data)
        except OSError as error:
            undo.failed.append(f"{change.path}: {error.strerror}")
            return False
        return True

    def _look(self, name: str) -> Look:
        return contents.look_at(contents.path_of(name, self._root), MAX_EDITED_BYTES)


def _is_folder(change: FileChange) -> bool:
    return {change.before, change.after} == {None, FOLDER}


def _verb(change: FileChange) -> str:
    return "delete" if change.after in (None, FOLDER) else "restore"
