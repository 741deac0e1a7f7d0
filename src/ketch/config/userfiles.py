"""Read the files that people write, however their editor saved them."""

import stat
from pathlib import Path

import msgspec

from ketch.config.encoding import Encoding, detect
from ketch.errors import UsageError
from ketch.text import human_size, well_formed

MAX_BYTES = 1_000_000
_USUAL_BYTES = 32_000


class UserFile(msgspec.Struct, frozen=True):
    text: str
    encoding: Encoding


def load(path: Path) -> UserFile | None:
    """The file's exact text, or None if there is no such file."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise UsageError(f"{path} is not a regular file.")
        with path.open("rb") as file:
            data = file.read(_USUAL_BYTES)  # the buffer for a whole megabyte is slow to make
            data += file.read(MAX_BYTES + 1 - len(data)) if len(data) == _USUAL_BYTES else b""
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > MAX_BYTES:
        raise UsageError(f"{path} is over the limit of {human_size(MAX_BYTES)}.")
    return decode(data, str(path))


def decode(data: bytes, source: str) -> UserFile:
    encoding = detect(data)
    if encoding is None:
        raise UsageError(f"{source} holds binary data, where text was expected.")
    try:
        return UserFile(encoding.decode(data), encoding)
    except UnicodeError as error:
        raise UsageError(f"{source} is not valid {encoding.codec}. Save it as UTF-8.") from error


def read_text(path: Path) -> str | None:
    """The file's text with plain newlines, or None if there is no such file."""
    file = load(path)
    if file is None:
        return None
    return well_formed(file.text).replace("\r\n", "\n").replace("\r", "\n")
