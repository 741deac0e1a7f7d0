"""Where ketch keeps things."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from zlib import crc32

import msgspec

from ketch.errors import StorageError, UsageError


class Paths(msgspec.Struct, frozen=True):
    home: Path
    state: Path
    models: Path
    project: Path
    cwd: Path

    @classmethod
    def discover(cls, cwd: str | Path | None, environ: Mapping[str, str]) -> "Paths":
        working = existing_folder(cwd or ".")
        home = absolute(environ.get("KETCH_HOME") or "~/.ketch")
        state = absolute(environ.get("KETCH_STATE_DIR") or home)
        models = absolute(environ.get("KETCH_MODELS_DIR") or home / "models")
        return cls(
            home=home, state=state, models=models, project=_project_root(working), cwd=working
        )

    @property
    def project_config(self) -> Path:
        return self.project / ".ketch"

    @property
    def ledger(self) -> Path:
        return self.state / "ketch.db"

    @property
    def outputs(self) -> Path:
        return self.state / "outputs"

    @property
    def checkpoints(self) -> Path:
        return self.state / "checkpoints"

    @property
    def scratch(self) -> Path:
        """It has a folder for each team."""
        return self.state / "scratch"

    @property
    def credentials(self) -> Path:
        return self.home / "credentials.json"

    @property
    def cache(self) -> Path:
        return self.home / "cache"

    @property
    def plans(self) -> Path:
        return self.home / "plans"

    def scratch_of(self, session_id: str) -> Path:
        return self.scratch / session_id[:12]

    def repository(self) -> Path:
        """The main checkout, if the project is one of its worktrees. It looks at the disk."""
        shared = shared_git_folder(self.project)
        return (
            self.project if shared is None else shared.parent if shared.name == ".git" else shared
        )

    def project_home(self) -> Path:
        """What home keeps for the project, and for all its worktrees."""
        return self.home / "projects" / slug_of(self.repository())


def slug_of(folder: Path) -> str:
    name = re.sub(r"[^\w-]", "-", folder.name, flags=re.ASCII)[:40]
    return f"{name}-{crc32(bytes(folder)):08x}"


def absolute(path: str | Path, base: Path | None = None) -> Path:
    """The real path, with `~` and symlinks resolved. It need not exist."""
    # Unlike Path.expanduser, this leaves a name such as "~notes.txt" alone.
    expanded = os.path.expanduser(path)  # noqa: PTH111
    return Path(os.path.realpath(base / expanded if base else expanded))


def existing_folder(path: str | Path, base: Path | None = None) -> Path:
    try:
        folder = absolute(path, base)
        if folder.is_dir():
            return folder
    except OSError as error:
        raise UsageError(f"Cannot use the folder {path}: {error.strerror}.") from error
    raise UsageError(f"{path} is not a folder.")


def make_private_folder(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
        is_shared = status.st_mode & 0o1000  # the sticky bit: a folder such as /tmp
        if status.st_mode & 0o077 and status.st_uid == os.getuid() and not is_shared:
            folder.chmod(0o700)
    except OSError as error:
        raise StorageError(
            f"Cannot create {folder}: {error.strerror}. Set KETCH_HOME to a writable folder."
        ) from error


def _project_root(working: Path) -> Path:
    for folder in (working, *working.parents):
        if os.path.lexists(folder / ".git"):
            return folder
    return working


def shared_git_folder(project: Path) -> Path | None:
    """The main repository's git folder, if the project is one of its linked worktrees."""
    pointer = project / ".git"
    own_folder = _path_named_in(pointer, prefix="gitdir:")
    # Any folder can claim to be a worktree. Only the repository can confirm it.
    if own_folder is None or _path_named_in(own_folder / "gitdir") != pointer:
        return None
    return own_folder.parent.parent if own_folder.parent.name == "worktrees" else None


def _path_named_in(file: Path, prefix: str = "") -> Path | None:
    if not os.path.isfile(file) or not os.access(file, os.R_OK):  # noqa: PTH113
        return None
    with file.open("rb") as stream:
        name = os.fsdecode(stream.readline(8192).replace(b"\0", b""))
    return absolute(name.removeprefix(prefix).strip(), file.parent)
