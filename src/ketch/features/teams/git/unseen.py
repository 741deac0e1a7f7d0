"""Keep, through a merge, what a lead's file has and git does not see.

That is other line ends, what a filter strips, and edits where git is told not to look.
"""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from ketch.errors import KetchError, ToolError
from ketch.features.teams.git.applying import Change, is_same
from ketch.features.teams.git.checkout import Checkout


def find(changes: Sequence[Change], checked_out: Path, target: Path) -> dict[str, bytes]:
    """Git's version of each file that is otherwise on disk. It blocks."""
    found = {}
    for change in changes:
        gits, own = checked_out / change.name, target / change.name
        if _is_plain_file(gits) and _is_plain_file(own) and not is_same(gits, own):
            found[change.name] = gits.read_bytes()
    return found


async def carry_over(name: str, old: bytes, lead: Checkout, scratch: Checkout) -> None:
    """Into the merged file. `old` is git's version of the lead's."""
    own, merged = lead.folder / name, scratch.folder / name
    with TemporaryDirectory(prefix="ketch-") as temporary:
        sides = await asyncio.to_thread(_lay_out, Path(temporary), own, old, merged)
        if sides is None:
            return
        try:
            await scratch.run("merge-file", "--quiet", *map(str, sides))
        except KetchError:
            raise ToolError(
                f"Nothing is merged: {name} has edits that git does not see, as with "
                "--skip-worktree or a filter, and they conflict. Set them aside first."
            ) from None


def _lay_out(folder: Path, own: Path, old: bytes, merged: Path) -> list[Path] | None:
    """The three files for `git merge-file`, which changes the first. None if it is not needed."""
    mine = own.read_bytes()
    old = _with_line_ends_of(mine, old)
    if not _is_plain_file(merged):
        if _with_line_ends_of(mine, mine) != old:
            raise ToolError(
                f"Nothing is merged: {own} would go, and has edits that git does not see."
            )
        return None
    merged.write_bytes(_with_line_ends_of(mine, merged.read_bytes()))
    (folder / "old").write_bytes(old)
    (folder / "mine").write_bytes(mine)
    return [merged, folder / "old", folder / "mine"]


def _with_line_ends_of(model: bytes, data: bytes) -> bytes:
    if b"\0" in model or b"\0" in data or b"\n" not in model:
        return data
    plain = data.replace(b"\r\n", b"\n")
    is_mostly_crlf = 2 * model.count(b"\r\n") > model.count(b"\n")
    return plain.replace(b"\n", b"\r\n") if is_mostly_crlf else plain


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()
