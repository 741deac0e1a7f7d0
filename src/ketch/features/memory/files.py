"""Read and change memories' files. Everything here blocks."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec

from ketch.config import userfiles
from ketch.config.paths import absolute, make_private_folder
from ketch.config.safewrite import replace_content, write_lock
from ketch.errors import UsageError
from ketch.features.memory import entries
from ketch.features.memory.entries import Entry
from ketch.features.memory.places import Place

# Other agents keep their own list of a folder's memories in the second.
_NOT_ENTRIES = ("readme.md", "memory.md")


class Stored(msgspec.Struct, frozen=True):
    entry: Entry
    place: Place
    path: Path


class Change(msgspec.Struct, frozen=True):
    """Of one file's bytes. None is no file."""

    path: str
    before: bytes | None
    after: bytes | None


def is_entry(file_name: str) -> bool:
    lower = file_name.lower()
    return lower.endswith(".md") and not lower.startswith(".") and lower not in _NOT_ENTRIES


def in_folder(place: Place) -> "list[os.DirEntry[bytes]]":
    """Broken ones too."""
    try:
        with os.scandir(bytes(place.folder)) as listing:
            found = [each for each in listing if is_entry(os.fsdecode(each.name))]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise UsageError(f"Cannot read {place.folder}: {error.strerror}.") from error
    # A repository's link could lead to any file of the person's.
    return [each for each in found if not (place.is_committed and each.is_symlink())]


def named(place: Place, name: str) -> list[Path]:
    file_names = sorted(os.fsdecode(each.name) for each in in_folder(place))
    return [place.folder / each for each in file_names if name_of(each) == name]


def name_of(file_name: str) -> str:
    return entries.as_line(file_name[:-3]).lower().replace(" ", "-")


def load(place: Place, path: Path) -> Stored | None:
    """None if there is no such file. A broken one raises UsageError."""
    text = userfiles.read_text(path)
    try:
        changed = path.stat().st_mtime
    except FileNotFoundError:
        return None
    entry = entries.parse(text or "", str(path), name_of(path.name), place.scope, changed)
    return Stored(entry, place, path)


def planned(path: Path, entry: Entry | None) -> Change:
    after = None if entry is None else entries.render(entry).encode()
    return Change(os.fsdecode(path), content_of(path), after)


def content_of(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


@contextmanager
def locked(places: Sequence[Place]) -> Iterator[None]:
    """Always in one order, so that two processes cannot each wait for the other."""
    try:
        for place in places:
            if place.is_committed:
                place.folder.mkdir(parents=True, exist_ok=True)
            else:
                make_private_folder(place.folder)
        with ExitStack() as locks:
            for folder in sorted({absolute(place.folder) for place in places}):
                locks.enter_context(write_lock(folder / "any"))
            yield
    except OSError as error:
        subject = error.filename or "the memory"
        raise UsageError(f"Cannot change {subject}: {error.strerror}.") from error


def apply(changes: Sequence[Change]) -> None:
    """New content goes in before any file goes, so that a crash between them loses no fact."""
    for change in sorted(changes, key=lambda each: each.after is None):
        if change.after is None:
            Path(change.path).unlink(missing_ok=True)
        else:
            replace_content(absolute(change.path), change.after)
