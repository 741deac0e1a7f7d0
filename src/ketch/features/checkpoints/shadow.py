"""A git folder of ketch's own, as a fast cache of a project's files. Everything here blocks.

It never reads the project's git settings or writes its git folder, and can be deleted at any time.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ketch.errors import KetchError
from ketch.text import one_line

_FILES = {
    "HEAD": "ref: refs/heads/none\n",
    "config": "[core]\nrepositoryformatversion = 0\nfilemode = true\nsymlinks = true\n"
    "compression = 1\nlooseCompression = 1\nfsync = none\nprotectNTFS = false\n"
    "[index]\nskipHash = true\n",
    # Bytes are kept as they are, whatever the project's .gitattributes say.
    "info/attributes": "* -text -eol -filter -ident -working-tree-encoding\n",
    "info/exclude": "node_modules/\n.venv/\n__pycache__/\n.mypy_cache/\n.pytest_cache/\n"
    ".ruff_cache/\n.tox/\n.hg/\n.svn/\n.jj/\n.ketch-*.tmp\n",
}


class SnapshotError(KetchError):
    """The project's files could not be recorded."""


class Shadow:
    """One bracket's use of the folder, with an index that no other process changes."""

    def __init__(self, checkpoints: Path, root: Path) -> None:
        self.root = root
        self.folder = checkpoints / "shadows" / hashlib.sha256(bytes(root)).hexdigest()[:16]
        self.index = self.folder / f"index-{os.urandom(6).hex()}"
        self._lock: int | None = None
        self._running: list[subprocess.Popen[bytes]] = []
        self._is_aborted = False

    def open(self) -> None:
        while self._lock is None:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(self.folder, os.O_RDONLY)
            fcntl.flock(self._lock, fcntl.LOCK_SH)
            if not os.fstat(self._lock).st_nlink:  # it was being pruned
                self.close()
        if not (self.folder / "created").exists():
            self._create()
        if (self.folder / "index").exists():
            _link(self.folder / "index", self.index)

    def publish(self) -> None:
        """Let later snapshots start from this index."""
        if self.index.exists():
            draft = self.index.with_suffix(".draft")
            _link(self.index, draft)
            draft.replace(self.folder / "index")
            draft.unlink(missing_ok=True)  # renaming onto the same file leaves both names

    def abort(self) -> None:
        """Called from another thread."""
        self._is_aborted = True
        for process in self._running[:]:
            process.terminate()

    def close(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None
            self.index.unlink(missing_ok=True)

    def git(self, *arguments: str, names: Sequence[bytes] = (), index: Path | None = None) -> bytes:
        with self.start(*arguments, index=index) as process:
            return self.output(process, b"".join(name + b"\0" for name in names))

    @contextmanager
    def start(
        self, *arguments: str, index: Path | None = None, stdin: IO[bytes] | int = subprocess.PIPE
    ) -> Iterator["subprocess.Popen[bytes]"]:
        program = shutil.which("git", path=os.defpath) or shutil.which("git")
        if program is None or self._is_aborted:
            raise SnapshotError("git is not installed" if program is None else "it was cancelled")
        environ = {
            "GIT_DIR": str(self.folder),
            "GIT_WORK_TREE": str(self.root),
            "GIT_INDEX_FILE": str(index or self.index),
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        with subprocess.Popen(
            [program, *arguments],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=self.root,
            env=environ,
            start_new_session=True,  # Ctrl+C must not cut short the record of what it stopped
        ) as process:
            self._running.append(process)
            try:
                yield process
            finally:
                self._running.remove(process)

    def output(self, process: "subprocess.Popen[bytes]", given: bytes = b"") -> bytes:
        return self.output_and_warnings(process, given)[0]

    def output_and_warnings(
        self, process: "subprocess.Popen[bytes]", given: bytes = b""
    ) -> tuple[bytes, bytes]:
        output, complaint = process.communicate(given)
        if process.returncode:
            raise SnapshotError(one_line(complaint.decode("utf-8", "replace"), 300) or "git failed")
        return output, complaint

    def _create(self) -> None:
        for name in ("objects", "refs", "info"):
            (self.folder / name).mkdir(exist_ok=True)
        for name, text in _FILES.items():
            draft = self.index.with_suffix(".draft")
            draft.write_text(text)
            draft.replace(self.folder / name)
        (self.folder / "created").touch()


def discard(folder: Path) -> None:
    """Delete a shadow folder, unless a snapshot is using it."""
    try:
        lock = os.open(folder, os.O_RDONLY)
    except FileNotFoundError:
        return
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(folder)
    except BlockingIOError:
        return
    finally:
        os.close(lock)


def _link(source: Path, target: Path) -> None:
    """Either way it keeps its time, by which git tells the entries that it must look at again."""
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copy2(source, target)
