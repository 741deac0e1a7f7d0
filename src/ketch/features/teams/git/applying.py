"""Bring a merge's files into the lead's tree. It all blocks.

Git's own checkout would replace each file, and so lose its links, its mode and its owner.
"""

import filecmp
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from ketch.config.safewrite import replace_content
from ketch.errors import ToolError

_ABSENT, _LINK, _SUBMODULE = "000000", "120000", "160000"


class Change(msgspec.Struct, frozen=True):
    name: str
    # As git writes them.
    old_mode: str
    new_mode: str

    @property
    def is_submodule(self) -> bool:
        return _SUBMODULE in (self.old_mode, self.new_mode)

    @property
    def is_deletion(self) -> bool:
        return self.new_mode == _ABSENT


def changes_in(raw: Sequence[str]) -> list[Change]:
    """From the fields of `git diff-tree -r -z`."""
    pairs = zip(raw[::2], raw[1::2], strict=True)
    return [Change(name, *about.removeprefix(":").split()[:2]) for about, name in pairs]


def apply(changes: Sequence[Change], source: Path, target: Path) -> None:
    """If any file cannot take its change, none is touched."""
    going = {target / each.name for each in changes if each.is_deletion}
    for change in changes:
        if obstacle := _obstacle(change, source, target, going):
            raise ToolError(f"Nothing is merged: {change.name} {obstacle}, and merge again.")
    for path in going:
        path.unlink(missing_ok=True)
        _remove_emptied(path, target)
    for change in changes:
        if not change.is_deletion:
            _write(change, source / change.name, target / change.name)


def _obstacle(change: Change, source: Path, target: Path, going: set[Path]) -> str | None:
    path = target / change.name
    for folder in _folders_above(path, target):
        if folder in going:
            return None
        if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
            return f"needs {folder.relative_to(target)} to be a folder. Move that away"
    if change.is_deletion or not os.path.lexists(path):
        return None
    if path.is_dir() and not path.is_symlink():
        left = (each for each in path.rglob("*") if not each.is_dir() and each not in going)
        return "is a folder with other files in it. Move them away" if any(left) else None
    if change.old_mode == _ABSENT and not is_same(path, source / change.name):
        return "would replace a file that git does not track. Move that away"
    is_read_only = not path.is_symlink() and not path.stat().st_mode & 0o222
    return "is read-only. Make it writable" if is_read_only else None


def is_same(one: Path, other: Path) -> bool:
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    return filecmp.cmp(one, other, shallow=False)


def _write(change: Change, source: Path, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_symlink() or change.new_mode == _LINK:
        path.unlink(missing_ok=True)
    if change.new_mode == _LINK:
        path.symlink_to(source.readlink())
        return
    replace_content(path, source.read_bytes())
    if change.new_mode != change.old_mode:
        mode = stat.S_IMODE(path.stat().st_mode)
        is_executable = change.new_mode == "100755"
        path.chmod(mode | (mode & 0o444) >> 2 if is_executable else mode & ~0o111)


def _remove_emptied(path: Path, root: Path) -> None:
    with suppress(OSError):  # the first that is not empty ends it
        for folder in reversed(list(_folders_above(path, root))):
            folder.rmdir()


def _folders_above(path: Path, root: Path) -> Iterator[Path]:
    """From the top down."""
    return (root / folder for folder in reversed(path.relative_to(root).parents[:-1]))
