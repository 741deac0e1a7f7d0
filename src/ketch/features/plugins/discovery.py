"""Find plugins without running or importing any. This is on the start-up path, and it blocks."""

import os
import sys
from pathlib import Path

import msgspec

from ketch.engine.foreign_names import PLUGIN_PREFIX, plugin_name

ENTRY_POINT_GROUP = "ketch.features"
_NOT_PROGRAMS = (".json", ".md", ".txt", ".toml", ".yaml", ".yml", ".bak", ".orig", "~")


class Folder(msgspec.Struct, frozen=True):
    path: Path
    needs_trust: bool


class Plugin(msgspec.Struct, frozen=True):
    name: str
    file: Path
    needs_trust: bool
    # Why the file cannot be used, as far as its folder's listing tells.
    problem: str = ""

    @property
    def tool_name(self) -> str:
        return PLUGIN_PREFIX + self.name


class EntryPoint(msgspec.Struct, frozen=True):
    name: str
    # As in `package.module:function`.
    target: str


def plugins_in(folder: Folder) -> list[Plugin]:
    """A folder that is there and cannot be listed raises OSError."""
    try:
        with os.scandir(folder.path) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except (FileNotFoundError, NotADirectoryError):
        return []
    found = []
    for entry in entries:
        if entry.name.startswith(".") or entry.name.lower().endswith(_NOT_PROGRAMS):
            continue
        if (problem := _problem_of(entry)) is not None:
            file = folder.path / entry.name
            name = plugin_name(file.stem)
            if not name:
                problem = "its name needs an ASCII letter or a digit"
            found.append(Plugin(name or file.stem, file, folder.needs_trust, problem))
    return found


def _problem_of(entry: os.DirEntry[str]) -> str | None:
    """None for what was never meant as a plugin, such as a licence or a module beside one."""
    if entry.is_symlink() and not os.path.exists(entry):  # noqa: PTH110
        return "it links to a file that does not exist"
    if not entry.is_file():
        return None
    if os.access(entry, os.X_OK):
        return ""
    is_program = _start_of(entry.path, 4).startswith((b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe"))
    return "it is not executable. Run chmod +x on it" if is_program else None


def entry_points() -> list[EntryPoint]:
    """What importlib.metadata would find, which takes many times longer just to import."""
    found: dict[str, EntryPoint] = {}
    heading = f"[{ENTRY_POINT_GROUP}]".encode()
    # A relative entry stands for the current folder, which may be anyone's repository.
    for folder in filter(os.path.isabs, sys.path):
        for name in _metadata_folders(folder):
            data = _start_of(f"{folder}/{name}/entry_points.txt", 1_000_000)
            if heading in data:
                for each in entry_points_in(data.decode("utf-8-sig", "replace")):
                    found.setdefault(each.name, each)
    return sorted(found.values(), key=lambda each: each.name)


def entry_points_in(text: str) -> list[EntryPoint]:
    found, section = [], ""
    for line in map(str.strip, text.splitlines()):
        if line.startswith("["):
            section = line.strip("[]")
        elif section == ENTRY_POINT_GROUP and "=" in line and not line.startswith(("#", ";")):
            name, _, target = line.partition("=")
            found.append(EntryPoint(name.strip(), target.partition("[")[0].replace(" ", "")))
    return found


def _metadata_folders(folder: str) -> list[str]:
    try:
        names = os.listdir(folder)  # noqa: PTH208
    except OSError:
        return []  # the path also names archives, and folders that are not there
    return [name for name in names if name.endswith((".dist-info", ".egg-info"))]


def _start_of(file: str, size: int) -> bytes:
    # Most packages have no such file, and asking is cheaper than an exception.
    if not os.access(file, os.R_OK):
        return b""
    descriptor = os.open(file, os.O_RDONLY)
    try:
        return os.read(descriptor, min(size, os.fstat(descriptor).st_size))
    finally:
        os.close(descriptor)
