"""Open files for the file tools, and say why when one cannot be used."""

import io
import os
import stat
from itertools import islice
from pathlib import Path

import msgspec

from ketch.config.encoding import Encoding, detect
from ketch.engine.workspace import Workspace
from ketch.errors import ToolError
from ketch.text import did_you_mean, human_size

MAX_EDIT_BYTES = 50_000_000
_KINDS = {
    stat.S_IFDIR: "a folder",
    stat.S_IFIFO: "a pipe",
    stat.S_IFSOCK: "a socket",
    stat.S_IFCHR: "a device",
    stat.S_IFBLK: "a device",
}
_MAX_NEIGHBOURS = 2000


class TextFile(msgspec.Struct, frozen=True):
    data: bytes
    encoding: Encoding
    text: str

    def encode(self, text: str, name: str) -> bytes:
        try:
            return self.encoding.encode(text)
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise ToolError(
                f"{name} is saved as {self.encoding.codec}, which cannot hold {character!r} "
                f"(U+{ord(character):04X}). Nothing was changed. Use an escape instead."
            ) from error


def digest(data: bytes) -> str:
    import hashlib

    return hashlib.sha256(data).hexdigest()[:32]


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def require_regular(path: Path, name: str, workspace: Workspace) -> os.stat_result:
    try:
        status = path.stat()
    except FileNotFoundError as error:
        neighbours = islice(path.parent.iterdir(), _MAX_NEIGHBOURS) if path.parent.is_dir() else ()
        names = [each.name for each in neighbours if not workspace.hidden_by(each)]
        hint = did_you_mean(path.name, names)
        raise ToolError(f"There is no file {name} (looked in {path.parent}).{hint}") from error
    if not stat.S_ISREG(status.st_mode):
        kind = _KINDS.get(stat.S_IFMT(status.st_mode), "special")
        raise ToolError(f"{name} is {kind}, not a regular file.")
    return status


def require_text(start: bytes, name: str, size: int) -> Encoding:
    encoding = detect(start)
    if encoding is None:
        raise ToolError(f"{name} is a binary file ({human_size(size)}). Inspect it with Bash.")
    return encoding


def size_of(path: Path, name: str, workspace: Workspace, unsaved: bytes | None) -> int:
    return require_regular(path, name, workspace).st_size if unsaved is None else len(unsaved)


def opened(path: Path, unsaved: bytes | None) -> io.BufferedReader:
    return path.open("rb") if unsaved is None else io.BufferedReader(io.BytesIO(unsaved))


def load(path: Path, name: str, workspace: Workspace, unsaved: bytes | None = None) -> TextFile:
    """A file whose text encodes back to exactly its bytes. `unsaved` stands in for the disk."""
    size = size_of(path, name, workspace, unsaved)
    if size > MAX_EDIT_BYTES:
        raise ToolError(
            f"{name} is {human_size(size)}, over the {human_size(MAX_EDIT_BYTES)} that can be "
            "edited here. Change it with Bash."
        )
    data = path.read_bytes() if unsaved is None else unsaved
    encoding = require_text(data, name, size)
    try:
        text = encoding.decode(data)
        if encoding.encode(text) == data:
            return TextFile(data, encoding, text)
    except UnicodeError as error:
        raise ToolError(f"{name} is damaged {encoding.codec} text ({error}).") from error
    raise ToolError(f"{name} would not survive being saved as {encoding.codec}. Use Bash.")
