"""Install skills from a folder or a git repository. It all blocks."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ketch.config.paths import absolute
from ketch.config.report import without_secrets
from ketch.errors import KetchError, UsageError
from ketch.features.guides import reading, skills
from ketch.features.guides.reading import Found
from ketch.features.guides.skills import SKILL_FILE, Skill
from ketch.text import human_size, one_line, well_formed

MAX_BYTES = 100_000_000
_CLONE_SECONDS = 300
_LEFT_OUT = (".git", "node_modules", "__pycache__")
_IS_URL = r"(https?|ssh|git|file)://|[\w.-]+@[\w.-]+:"
# The address of a folder's page, as copied from a browser.
_FOLDER_PAGE = r"(https?://[^/]+/[^/]+/[^/]+)(?:/-)?/tree/([^/]+)/?(.*)"


@contextmanager
def opened(source: str, environ: Mapping[str, str]) -> Iterator[Path]:
    """`environ` is for git."""
    if not re.match(_IS_URL, source):
        path = absolute(source)
        folder = path.parent if path.name.lower() == SKILL_FILE else path
        if not folder.is_dir():
            raise UsageError(f"{source} is neither a folder nor a git URL.")
        yield folder
        return
    page = re.fullmatch(_FOLDER_PAGE, source)
    url, branch, inside = page.groups() if page else (source, "", "")
    name = reading.as_name(re.split(r"[/:]", url.rstrip("/"))[-1].removesuffix(".git"))
    with TemporaryDirectory(prefix="ketch-") as scratch:
        clone = absolute(scratch) / (name or "skill")
        _clone(url, branch, clone, environ)
        folder = absolute(inside, clone) if inside else clone
        if not folder.is_relative_to(clone) or not folder.is_dir():
            raise UsageError(f"The repository has no folder {inside}.")
        yield folder


def _clone(url: str, branch: str, target: Path, environ: Mapping[str, str]) -> None:
    options = ["--quiet", "--depth=1", *([f"--branch={branch}"] if branch else [])]
    try:
        done = subprocess.run(
            ["git", "clone", *options, "--", url, str(target)],
            env=environ,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            timeout=_CLONE_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise KetchError(without_secrets(f"git clone failed: {error}")) from error
    if done.returncode:
        raise KetchError(without_secrets(f"git clone failed: {one_line(done.stderr, 400)}"))


def offered_in(library: Path) -> Found[Skill]:
    found: Found[Skill] = Found()
    for folder, below, names in os.walk(library):
        marker = next((name for name in names if name.lower() == SKILL_FILE), None)
        below[:] = [] if marker else sorted(name for name in below if name not in _LEFT_OUT)
        if marker is None:
            continue
        path, name = Path(folder, marker), reading.as_name(Path(folder).name)
        try:
            if not absolute(path).is_relative_to(library):
                raise UsageError(f"{path} leads out of the library.")
            if built := skills.from_file(reading.parsed(path, "home", name)):
                found.usable.setdefault(built[0].lower(), built[1])
        except UsageError as error:
            found.broken[name.lower()] = well_formed(f"{error} It is not installed.")
    return found


def install(skill: Skill, library: Path, target: Path) -> None:
    """It is put together beside its place, so that a failure leaves the earlier one whole."""
    target.parent.mkdir(parents=True, exist_ok=True)
    files = list(_files_of(skill.path.parent, library))
    if sum(real.stat().st_size for _, real in files) > MAX_BYTES:
        raise UsageError(f"The skill {skill.name} is over {human_size(MAX_BYTES)}.")
    with TemporaryDirectory(prefix=".ketch-", dir=target.parent) as scratch:
        draft = Path(scratch, "new")
        for name, real in files:
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(real, draft / name)
        if os.path.lexists(target):
            target.rename(Path(scratch, "old"))
        draft.rename(target)


def _files_of(folder: Path, library: Path) -> Iterator[tuple[Path, Path]]:
    """A link is copied as the file that it leads to, unless that is outside the library."""
    for parent, below, names in os.walk(folder):
        below[:] = [name for name in below if name not in _LEFT_OUT]
        for path in (Path(parent, name) for name in names):
            real = absolute(path)
            if real.is_relative_to(library) and real.is_file():
                yield path.relative_to(folder), real
