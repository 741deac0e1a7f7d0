"""Writing to stdout and stderr."""

import codecs
import io
import logging
import os
import re
import sys

import msgspec

from ketch.errors import KetchError
from ketch.text import printable


def prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the shell, as with `2>&-`
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_WRONLY), "w"))
        stream = getattr(sys, name)
        if isinstance(stream, io.TextIOWrapper):
            # ASCII means that no locale is set, as under cron. Escapes would spoil an answer.
            encoding = "utf-8" if codecs.lookup(stream.encoding).name == "ascii" else None
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


class _StderrLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(self.format(record))


def configure_log(is_verbose: bool) -> None:
    log = logging.getLogger("ketch")
    log.addHandler(_StderrLog() if is_verbose else logging.NullHandler())
    log.setLevel(logging.DEBUG if is_verbose else logging.WARNING)


def describe(error: BaseException) -> str:
    if isinstance(error, KetchError):
        return str(error)
    if isinstance(error, OSError):
        subject = f"{error.filename}: " if error.filename else ""
        return f"{subject}{error.strerror or error}."
    return f"Internal error: {error!r}. Run with --verbose for the traceback."


def say(text: str, end: str = "\n") -> None:
    """To stdout: exact for a program, and without control sequences for a terminal."""
    print(printable(text) if sys.stdout.isatty() else text, end=end, flush=True)


def say_json(value: object, indent: bool = False) -> None:
    data = msgspec.json.encode(value)
    if not data.isascii() or b"\x7f" in data:
        # JSON may hold these as they are, and a terminal obeys some of them.
        data = re.sub(rb"\x7f|\xc2[\x80-\x9f]", lambda found: b"\\u00%02x" % found[0][-1], data)
    sys.stdout.buffer.write((msgspec.json.format(data) if indent else data) + b"\n")
    sys.stdout.buffer.flush()


def note(text: str, end: str = "\n") -> None:
    write_stderr(printable(text) + end)


def write_stderr(text: str) -> None:
    try:
        print(text, end="", file=sys.stderr, flush=True)
    except OSError:
        # Nobody reads the progress any more, which is no reason to stop the work.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def has_screen() -> bool:
    """Whether the terminal UI can be shown."""
    return is_terminal() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def is_terminal() -> bool:
    """Whether a person can be asked something."""
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
