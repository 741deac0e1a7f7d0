"""What the agent changed, as diffs."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from ketch.config.encoding import detect
from ketch.engine import diffs
from ketch.engine.entries import Entry, FileChange, FileState
from ketch.features.checkpoints import history
from ketch.features.checkpoints.contents import FOLDER, Blobs, plain_name
from ketch.text import well_formed


class FileDiff(msgspec.Struct, frozen=True):
    path: str
    status: Literal["added", "deleted", "modified"]
    diff: str


def of(entries: Sequence[Entry], blobs: Blobs) -> list[FileDiff]:
    """It blocks. A path comes twice if someone else changed it between two of the agent's edits."""
    changes = [change for runs in history.runs_by_path(entries).values() for change in runs]
    return [_diff(each, blobs) for each in changes if not history.is_same(each.before, each.after)]


def _diff(change: FileChange, blobs: Blobs) -> FileDiff:
    name = plain_name(change.path)
    is_new, is_gone = (state in (None, FOLDER) for state in (change.before, change.after))
    heading = [f"--- {'/dev/null' if is_new else name}", f"+++ {'/dev/null' if is_gone else name}"]
    text = "\n".join([*heading, _body(change, blobs)])
    return FileDiff(name, "added" if is_new else "deleted" if is_gone else "modified", text)


def _body(change: FileChange, blobs: Blobs) -> str:
    before, after = blobs.get(change.before), blobs.get(change.after)
    if before is None or after is None:
        return "[Its content is no longer stored.]"
    was, now = _described(change.before), _described(change.after)
    kinds = f"[Was {was}, and is {now}.]"
    if before == after:
        return kinds
    edits = _edits(before, after)
    return f"{kinds}\n{edits}" if change.before and change.after and was != now else edits


def _edits(before: bytes, after: bytes) -> str:
    old, new = _text(before), _text(after)
    if old is None or new is None:
        return f"[Binary: {len(before):,} bytes before, and {len(after):,} after.]"
    return diffs.unified("", old, new).split("\n", 2)[-1] if old != new else "[Encoded anew.]"


def _described(state: FileState | None) -> str:
    if state is None:
        return "absent"
    return f"a file with mode {state.mode:o}" if state.kind == "file" else f"a {state.kind}"


def _text(data: bytes) -> str | None:
    encoding = detect(data)
    if encoding is None:
        return None
    return well_formed(encoding.decode_for_reading(data))
