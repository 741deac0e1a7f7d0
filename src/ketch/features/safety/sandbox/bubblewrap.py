"""Limits as bubblewrap's arguments, for Linux."""

import os
import re
import stat
from collections.abc import Iterator
from enum import IntEnum, auto
from pathlib import Path

from ketch.config.paths import absolute
from ketch.features.safety.sandbox.availability import ISOLATION, OWN_PROCESSES
from ketch.features.safety.sandbox.limits import Limits

# Programs and name lookup live under /run on some systems.
_NEEDED_FROM_RUN = ("/etc/resolv.conf", "/run/current-system", "/run/opengl-driver")
# Its words depend on its version, and on the step at which it missed the path.
_FAULT_AT_A_PATH = re.compile(r"bwrap: (Can't|Unable to) .*/")


class _Mount(IntEnum):
    """At one path, the later kind wins."""

    EMPTY = auto()
    WRITABLE = auto()
    READ_ONLY = auto()
    HIDDEN = auto()


def arguments(limits: Limits) -> list[str]:
    mounts = _mounts(limits)
    result = [*ISOLATION, *(() if limits.sees_processes else OWN_PROCESSES)]
    result += [] if limits.has_network else ["--unshare-net"]
    sealed = []
    for path in sorted(mounts, key=lambda each: len(each.parts)):
        name, kind = str(path), mounts[path]
        if kind in (_Mount.WRITABLE, _Mount.READ_ONLY):
            result += ["--bind" if kind is _Mount.WRITABLE else "--ro-bind", name, name]
        elif path.is_dir():
            result += ["--perms", _mode_of(path, mounts), "--tmpfs", name]
            sealed += ["--remount-ro", name]
        else:
            result += ["--ro-bind", os.devnull, name]  # devices do not open on such a mount
    for link in map(Path, _NEEDED_FROM_RUN):
        if link.is_relative_to("/run") and link.is_symlink():
            result += ["--symlink", str(link.readlink()), str(link)]
    return [*result, *sealed, "--"]


def lost_a_path(output: str) -> bool:
    """As when a socket or another agent's worktree goes between our look and bubblewrap's."""
    return _FAULT_AT_A_PATH.match(output) is not None


def _mode_of(folder: Path, mounts: dict[Path, _Mount]) -> str:
    """A hidden folder can be passed through only if something that shows is mounted inside it.

    In a folder that can be entered, git takes the tracked files for deleted, and commits that.
    """
    if mounts[folder] is _Mount.EMPTY:
        return "755"
    shown = (path for path, kind in mounts.items() if kind is not _Mount.HIDDEN)
    return "111" if any(path.is_relative_to(folder) for path in shown) else "000"


def _mounts(limits: Limits) -> dict[Path, _Mount]:
    mounts = dict.fromkeys([path for path in [Path("/run")] if path.is_dir()], _Mount.EMPTY)
    mounts |= dict.fromkeys(limits.writable, _Mount.WRITABLE)
    needed = [real for name in _NEEDED_FROM_RUN if (real := absolute(name)).is_relative_to("/run")]
    kept = [path for path in [*needed, *limits.read_only, *limits.reserved] if path.exists()]
    mounts |= dict.fromkeys(kept, _Mount.READ_ONLY)
    mounts |= dict.fromkeys(limits.hidden, _Mount.HIDDEN)
    # A folder that is a mount cannot be renamed, which would take what it holds out of the rules.
    for path in list(mounts):
        for folder in path.parents:
            if folder not in mounts and _kind_above(folder, mounts) is _Mount.WRITABLE:
                mounts[folder] = _Mount.WRITABLE
    for path in sorted({*limits.hidden_anywhere, *_sockets()}, key=lambda each: len(each.parts)):
        if _kind_above(path, mounts) not in (_Mount.HIDDEN, _Mount.EMPTY):
            mounts[path] = _Mount.HIDDEN
    return mounts


def _kind_above(path: Path, mounts: dict[Path, _Mount]) -> _Mount:
    return next((mounts[folder] for folder in path.parents if folder in mounts), _Mount.READ_ONLY)


def _sockets() -> Iterator[Path]:
    """A read-only mount does not stop a connection, and tmux or Docker would run anything."""
    table = Path("/proc/net/unix")
    rows = table.read_bytes().splitlines() if table.exists() else []
    names = {os.fsdecode(b"/" + row.partition(b" /")[2]) for row in rows if b" /" in row}
    for name in names:
        try:
            if not name.startswith(("/run/", "/dev/")) and stat.S_ISSOCK(Path(name).stat().st_mode):
                yield absolute(name)
        except (FileNotFoundError, PermissionError, NotADirectoryError):
            continue  # out of reach for the command too
