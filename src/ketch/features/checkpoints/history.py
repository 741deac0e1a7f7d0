"""What a session's entries say about its turns and its files."""

from collections.abc import Sequence

from ketch.engine.entries import (
    CallStarted,
    Checkpoint,
    Entry,
    FileChange,
    FileState,
    Rewind,
    TurnBegan,
    turn_starts,
)
from ketch.errors import UsageError
from ketch.features.checkpoints.contents import FOLDER
from ketch.text import counted

_NEVER_COVERED = "what commands did to git's own data, outside the project, or to ignored files"


def start_of_turn(entries: Sequence[Entry], number: int) -> int:
    starts = turn_starts(entries)
    if not 1 <= number <= len(starts):
        raise UsageError(
            f"There is no turn {number}: the session has {counted(len(starts), 'turn')}."
        )
    return starts[number - 1]


def only_turn(entries: Sequence[Entry], number: int) -> Sequence[Entry]:
    start = start_of_turn(entries, number)
    later = range(start + 1, len(entries))
    end = next((at for at in later if isinstance(entries[at], TurnBegan | Rewind)), len(entries))
    return entries[start:end]


def latest_undo(entries: Sequence[Entry]) -> int:
    """The position of the rewind that a redo would take back."""
    waiting: list[int] = []
    for at, entry in enumerate(entries):
        if isinstance(entry, Rewind) and entry.is_redo:
            del waiting[-1:]
        elif isinstance(entry, Rewind):
            waiting.append(at)
        elif isinstance(entry, TurnBegan):
            waiting.clear()
    if not waiting:
        raise UsageError("There is nothing to redo. An undo can be redone until the next turn.")
    return waiting[-1]


def runs_by_path(entries: Sequence[Entry]) -> dict[str, list[FileChange]]:
    """Each path's changes, joined into one wherever nobody else changed it in between."""
    runs: dict[str, list[FileChange]] = {}
    for entry in entries:
        for change in entry.changes if isinstance(entry, Checkpoint | Rewind) else []:
            earlier = runs.setdefault(change.path, [])
            if earlier and is_same(earlier[-1].after, change.before):
                change = FileChange(change.path, earlier.pop().before, change.after)
            if change.before != change.after:
                earlier.append(change)
    return {path: changes for path, changes in sorted(runs.items()) if changes}


def origins(entries: Sequence[Entry]) -> dict[str, str]:
    """For each file that was renamed, the path that it had at first."""
    found: dict[str, str] = {}
    for entry in entries:
        changes = entry.changes if isinstance(entry, Checkpoint | Rewind) else []
        left = {
            change.before.digest: found.get(change.path, change.path)
            for change in changes
            if change.before and change.before.digest and is_same(change.after, None)
        }
        for change in changes:
            if change.after and change.after.digest in left:
                found[change.path] = left[change.after.digest]
    return found


def changed_by_commands(entries: Sequence[Entry]) -> set[str]:
    commands = [entry for entry in entries if isinstance(entry, Checkpoint) and entry.is_command]
    return {change.path for command in commands for change in command.changes}


def is_same(one: FileState | None, other: FileState | None) -> bool:
    """Folders come and go with their files, and not every time is recorded."""
    return one == other or {one, other} == {None, FOLDER}


def gaps_in(entries: Sequence[Entry]) -> list[str]:
    checkpoints = [entry for entry in entries if isinstance(entry, Checkpoint)]
    gaps = [gap for checkpoint in checkpoints for gap in checkpoint.gaps]
    closed = {checkpoint.call_id for checkpoint in checkpoints}
    for entry in entries:
        if isinstance(entry, CallStarted) and entry.is_bracketed and entry.call_id not in closed:
            gaps.append("what a call did while ketch was killed")
    if any(checkpoint.is_command for checkpoint in checkpoints):
        gaps.append(_NEVER_COVERED)
    return list(dict.fromkeys(gaps))
