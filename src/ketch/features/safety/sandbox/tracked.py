"""Let git see the hidden files that it holds already. It blocks.

git gives up on a tracked file that it cannot read, so hiding one breaks `git diff` and `git add`.
"""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

from ketch.features.safety.shell.model import Analysis, Part, Risk

# Unlike `git grep`, these do not print a file that is unchanged.
_SUBCOMMANDS = (
    *("add", "branch", "checkout", "commit", "diff", "log", "merge", "pull", "push"),
    *("rebase", "reset", "restore", "show", "stash", "status", "switch"),
)
# These read only what they name, and the judge refuses a name that is hidden.
_COMPANIONS = ("cat", "cd", "echo", "head", "tail", "wc")
_LISTING = ("--literal-pathspecs", "-c", "core.fsmonitor=false", "ls-files", "--stage", "-z")
_SHA1_DIGITS = 40
_LISTING_SECONDS = 10


def is_only_git(analysis: Analysis) -> bool:
    """Whether nothing in the line could come upon a hidden file but git's everyday commands."""
    others = [part for part in analysis.parts if not _is_git(part)]
    has_git = len(others) < len(analysis.parts)
    return has_git and not analysis.unknowns and all(map(_is_companion, others))


def _is_git(part: Part) -> bool:
    starts = tuple(f"git {name} " for name in _SUBCOMMANDS)
    is_everyday = any(f"{text} ".startswith(starts) for text in (part.text, *part.aliases))
    return is_everyday and "--no-index" not in part.text


def _is_companion(part: Part) -> bool:
    return part.risk is Risk.SAFE and part.kind in _COMPANIONS and not part.has_unknown_words


def unchanged(hidden: list[Path], root: Path) -> list[Path]:
    """The files among these that are byte for byte what the index has."""
    files = [path for path in hidden if path.is_relative_to(root) and path.is_file()]
    staged = _staged_ids(files, root) if files else {}
    return [path for path in files if path in staged and _has_id(path, staged[path])]


def _staged_ids(files: list[Path], root: Path) -> dict[Path, str]:
    """This runs outside the sandbox. `git diff` would start the filters that the project names."""
    # Only the system's: PATH may hold a folder that confined commands can write.
    program = shutil.which("git", path=os.defpath)
    if program is None:
        return {}
    try:
        listing = subprocess.run(
            [program, *_LISTING, "--", *files],
            cwd=root,
            env={"HOME": os.environ.get("HOME", "")},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_LISTING_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return {}  # they stay hidden
    ids = {}
    for row in filter(None, os.fsdecode(listing.stdout).split("\0")):
        facts, _, name = row.partition("\t")
        _mode, ids[root / name], _stage = facts.split()
    return ids


def _has_id(path: Path, blob_id: str) -> bool:
    algorithm = "sha1" if len(blob_id) == _SHA1_DIGITS else "sha256"
    try:
        with path.open("rb") as file:
            header = b"blob %d\0" % os.fstat(file.fileno()).st_size
            digest = hashlib.file_digest(file, lambda: hashlib.new(algorithm, header))
    except OSError:
        return False
    return digest.hexdigest() == blob_id
