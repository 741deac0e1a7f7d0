"""Undo, rewind and redo: work out what each would do, and then do it."""

import asyncio
from collections.abc import Sequence
from pathlib import Path, PurePath

import msgspec

from ketch.engine.conversation import Conversation
from ketch.engine.entries import Entry, FileChange, Note, Rewind, path_of, turn_starts
from ketch.errors import UsageError
from ketch.features.checkpoints import contents, history, restoring
from ketch.features.checkpoints.bracket import MAX_EDITED_BYTES
from ketch.features.checkpoints.contents import FOLDER, Blobs, Look, plain_name
from ketch.text import counted, visible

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
    # New files that stay, as what they came from cannot be put back.
    spared: list[str] = []
    failed: list[str] = []
    not_covered: list[str] = []

    def files(self) -> list[tuple[str, str]]:
        """`restore` or `delete`, and a name, for each change that is not only to a folder."""
        changes = [change for change in self.changes if not _is_folder(change)]
        return [(_verb(change), plain_name(change.path)) for change in changes]

    def lines(self) -> list[str]:
        rows = self.files()
        rows += [("keep", f"{plain_name(path)} (edited since)") for path in self.kept]
        rows += [("keep", f"{plain_name(path)} (may be the only copy)") for path in self.spared]
        rows += [("failed", problem) for problem in self.failed]
        listed = [f"  {verb:<8}{subject}" for verb, subject in rows] or ["  No files change."]
        gaps = [f"Not covered: {gap}." for gap in self.not_covered]
        return [_on_one_line(line) for line in (self.title, *listed, *gaps)]


class Undoer:
    def __init__(self, conversation: Conversation, root: Path, blobs: Blobs) -> None:
        self._conversation = conversation
        self._root = root
        self._blobs = blobs

    async def plan_undo(self) -> Undo:
        turns = len(turn_starts(self._conversation.entries))
        if not turns:
            raise UsageError("There is nothing to undo.")
        return await self.plan_rewind(turns)

    async def plan_rewind(self, turn: int, files: bool = True, chat: bool = True) -> Undo:
        """Back to just before a turn."""
        entries = self._conversation.entries
        start = history.start_of_turn(entries, turn)
        last = len(turn_starts(entries))
        turns = f"turn {turn}" if turn == last else f"turns {turn} to {last}"
        scope = "files and conversation" if files and chat else "files" if files else "conversation"
        undo = Undo(f"Undo {turns} ({scope}):", start if chat else None)
        if files:
            undo.not_covered = history.gaps_in(entries[start:])
            await asyncio.to_thread(self._plan_files, undo, entries[start:])
        return undo

    async def plan_redo(self) -> Undo:
        entries = self._conversation.entries
        start = history.latest_undo(entries)
        undo = Undo("Redo:", start, is_redo=True)
        await asyncio.to_thread(self._plan_files, undo, entries[start:])
        return undo

    async def carry_out(self, undo: Undo) -> None:
        """A cancel waits for the end, since a redo needs the record of what was done."""
        work = asyncio.create_task(self._carry_out(undo))
        try:
            await asyncio.shield(work)
        except asyncio.CancelledError:
            await work
            raise

    async def _carry_out(self, undo: Undo) -> None:
        """Files first: if ketch is killed, running it again finishes the job."""
        conversation = self._conversation
        await asyncio.to_thread(self._restore, undo)
        entries: list[Entry] = [Rewind(undo.keep, undo.changes, undo.is_redo)]
        if undo.keep is None and (names := [name for _, name in undo.files()]):
            listed = ", ".join(names[:_NAMED_TO_THE_MODEL])
            note = Note(f"The user undid your changes to {counted(len(names), 'path')}: {listed}")
            entries += [*conversation.unanswered_calls(), note]
        await conversation.append(*entries)

    def _plan_files(self, undo: Undo, entries: Sequence[Entry]) -> None:
        for name, runs in history.runs_by_path(entries).items():
            self._plan_path(undo, name, runs)
        stuck = set(undo.kept) - {change.path for change in undo.changes}
        origins = history.origins(entries)
        deletions = _free_deletions(undo.changes)
        _spare(undo, [each for each in deletions if undo.failed or origins.get(each.path) in stuck])

    def _plan_path(self, undo: Undo, name: str, runs: list[FileChange]) -> None:
        """Only the latest run is taken back: what it began with is someone else's work."""
        current, first, latest = self._look(name), runs[0], runs[-1]
        if current.obstacle or not history.is_same(current.state, latest.after):
            if current.obstacle or not history.is_same(current.state, first.before):
                undo.kept.append(name)
            return
        if not history.is_same(latest.before, first.before):
            undo.kept.append(name)
        if current.state == latest.before:
            return
        if self._blobs.get(latest.before) is None:
            undo.failed.append(f"{plain_name(name)}: its earlier content is no longer stored")
        else:
            undo.changes.append(FileChange(name, current.state, latest.before))

    def _restore(self, undo: Undo) -> None:
        """Deletions come last, and only if all else worked: a new file may be a renamed one."""
        last = _free_deletions(undo.changes)
        first = sorted(set(undo.changes) - set(last), key=lambda change: change.path)
        done = self._apply(undo, first)
        if len(done) == len(first):
            done += self._apply(undo, last)
        else:
            _spare(undo, last)
        undo.changes = sorted(done, key=lambda change: change.path)

    def _apply(self, undo: Undo, changes: list[FileChange]) -> list[FileChange]:
        # After `ln -f a b`, writing b's old content in place would overwrite a too.
        relinked = history.changed_by_commands(self._conversation.entries)
        deepest_first = sorted(changes, key=lambda change: -change.path.count("/"))
        cleared = [each for each in deepest_first if self._clear(undo, each, each.path in relinked)]
        return [change for change in reversed(cleared) if self._create(undo, change)]

    def _clear(self, undo: Undo, change: FileChange, splits_links: bool) -> bool:
        current = self._look(change.path)
        if current.obstacle or current.state != change.before:  # while the plan was on show
            undo.kept.append(change.path)
            return False
        path = path_of(change.path, self._root)
        try:
            self._blobs.put(current)
            restoring.clear(path, current, change.after, splits_links)
        except OSError as error:
            undo.failed.append(f"{plain_name(change.path)}: {error.strerror}")
            return False
        return True

    def _create(self, undo: Undo, change: FileChange) -> bool:
        data = self._blobs.get(change.after)
        try:
            if data is None:
                raise FileNotFoundError(0, "its earlier content is no longer stored")
            if change.after is not None:
                restoring.create(path_of(change.path, self._root), change.after, data)
        except OSError as error:
            undo.failed.append(f"{plain_name(change.path)}: {error.strerror}")
            return False
        return True

    def _look(self, name: str) -> Look:
        return contents.look_at(path_of(name, self._root), MAX_EDITED_BYTES)


def _is_folder(change: FileChange) -> bool:
    return {change.before, change.after} == {None, FOLDER}


def _spare(undo: Undo, deletions: Sequence[FileChange]) -> None:
    paths = {change.path for change in deletions}
    undo.spared += [change.path for change in deletions if not _is_folder(change)]
    undo.changes = [change for change in undo.changes if change.path not in paths]


def _free_deletions(changes: Sequence[FileChange]) -> list[FileChange]:
    """Those that are in the way of nothing that comes back."""
    coming = {PurePath(change.path): change.after for change in changes if change.after}
    folders = {folder for path in coming for folder in path.parents}
    files = {path for path, state in coming.items() if state != FOLDER}
    return [
        change
        for change in changes
        if change.after is None and PurePath(change.path) not in folders
        if files.isdisjoint(PurePath(change.path).parents)
    ]


def _on_one_line(text: str) -> str:
    """A file's name must not pass for another row."""
    return visible(text).replace("\n", "\\n")


def _verb(change: FileChange) -> str:
    return "delete" if change.after in (None, FOLDER) else "restore"
