"""Whether even a reading git command would start a program that the repository names."""

# This runs for each git command, and pathlib is several times slower.
import os
import re
from pathlib import Path


def runs_programs(cwd: Path) -> bool:
    """A repository that came as an archive, or lies inside another, brings its own settings."""
    folder = str(cwd)
    while folder:
        if os.path.isdir(f"{folder}/.git"):
            return _names_a_program(f"{folder}/.git/config")
        if os.path.exists(f"{folder}/.git"):
            pointer = _start_of(f"{folder}/.git").removeprefix(b"gitdir:").strip()
            git_folder = Path(folder, os.fsdecode(pointer.replace(b"\0", b"")))
            common = os.fsdecode(_start_of(f"{git_folder}/commondir").strip().replace(b"\0", b""))
            return _names_a_program(f"{git_folder / common}/config")
        if os.path.exists(f"{folder}/HEAD"):
            return True
        folder = folder.rpartition("/")[0]
    return False


def _names_a_program(config: str) -> bool:
    keys = rb"(?i)\[\s*(include|filter|diff|gpg)|fsmonitor|worktreeconfig|partialclone|promisor"
    return re.search(keys, _start_of(config)) is not None


def _start_of(path: str) -> bytes:
    if not os.path.isfile(path):
        return b""
    try:
        with open(path, "rb") as file:
            return file.read(1_000_000)
    except PermissionError:
        return b""  # git cannot read it either
