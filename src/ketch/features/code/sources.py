"""Read source files."""

import os
import stat

from ketch.config.encoding import detect

MAX_SOURCE_BYTES = 2_000_000


class UnusableError(Exception):
    """A file cannot be indexed. The message says why, without its name."""


def read(path: bytes) -> bytes:
    try:
        # Since it was listed, it may have become a link to elsewhere, or a pipe.
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                raise UnusableError("it is not a regular file")
            with os.fdopen(descriptor, "rb", closefd=False) as file:
                data = file.read(MAX_SOURCE_BYTES + 1)
        finally:
            os.close(descriptor)
    except OSError as error:
        raise UnusableError(f"it cannot be read ({error.strerror})") from error
    if len(data) > MAX_SOURCE_BYTES:
        raise UnusableError("it is over 2 MB")
    return data


def digest(data: bytes) -> bytes:
    import hashlib

    return hashlib.sha256(data).digest()[:16]


def decode(data: bytes) -> str:
    """The text, with a line feed at the end of each line."""
    encoding = detect(data)
    if encoding is None:
        raise UnusableError("it is a binary file")
    return encoding.decode_for_reading(data).replace("\r\n", "\n").replace("\r", "\n")
