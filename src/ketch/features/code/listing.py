"""List a project's files, while other work goes on."""

import os
import selectors
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ketch.engine import file_listing
from ketch.errors import ToolError
from ketch.features.code.languages import BY_SUFFIX
from ketch.features.code.project import POLL_SECONDS, Project
from ketch.text import one_line

MAX_FILES = 200_000
_MAX_LISTING_BYTES = 64_000_000
_SUFFIXES = frozenset(f".{suffix}".encode() for suffix in BY_SUFFIX)
_OPTIONS = ("--no-messages", "--threads=1", "--no-ignore-parent", *file_listing.ONLY_OWN)


@contextmanager
def started(project: Project, scratch: Path) -> Iterator[Callable[[], list[bytes]]]:
    """Gives a function that waits for the names, so that other work can go on meanwhile."""
    # A file, since a full pipe would hold ripgrep up.
    with scratch.open("w+b") as output:
        scratch.unlink()
        with subprocess.Popen(
            file_listing.command(*_OPTIONS),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            cwd=project.root,
            env=project.environ,
        ) as process:

            def names() -> list[bytes]:
                _wait(process, project)
                output.seek(0)
                return _split(output.read(_MAX_LISTING_BYTES), project)

            try:
                yield names
            finally:
                process.kill()


def _wait(process: "subprocess.Popen[bytes]", project: Project) -> None:
    assert process.stderr is not None
    complaint = b""
    with selectors.DefaultSelector() as selector:
        selector.register(process.stderr, selectors.EVENT_READ)
        while True:
            project.check_stop()
            if selector.select(POLL_SECONDS):
                if not (chunk := os.read(process.stderr.fileno(), 4096)):
                    break
                complaint = complaint or chunk
    # 1 means no files, and 2 that some folder could not be read.
    if (code := process.wait()) not in (0, 1, 2):
        cause = one_line(complaint.decode("utf-8", "replace")) or f"exit code {code}"
        raise ToolError(f"ripgrep could not list the project's files: {cause}")


def _split(listing: bytes, project: Project) -> list[bytes]:
    if len(listing) == _MAX_LISTING_BYTES:
        raise _too_many(project, "too many files")
    return listing.split(b"\0")[:-1]


def new_sources(project: Project, unknown: list[bytes], known: int) -> list[bytes]:
    """Picked here, since ripgrep takes longer to compile the suffixes than to list a project."""
    names = [name for name in unknown if name[name.rfind(b".") :].lower() in _SUFFIXES]
    if known + len(names) > MAX_FILES:
        raise _too_many(project, f"over {MAX_FILES:,} source files")
    return [name for name in names if not project.hides(name)]


def _too_many(project: Project, amount: str) -> ToolError:
    return ToolError(
        f"{project.root} has {amount}. "
        "Leave some out with a .ignore file, or work in a smaller folder."
    )
