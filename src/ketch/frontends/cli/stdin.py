"""The prompt, from arguments and a pipe."""

import select
import sys

from ketch.config import userfiles
from ketch.errors import UsageError
from ketch.frontends.cli import console

SILENT_PIPE_SECONDS = 3
MAX_PIPED_BYTES = 10_000_000


def joined(words: list[str]) -> str:
    typed = " ".join(word for word in words if word != "-")
    # Bytes that the locale could not read are most likely UTF-8.
    return typed.encode("utf-8", "surrogateescape").decode("utf-8", "replace")


def prompt_from(words: list[str]) -> str:
    typed = joined(words)
    must_wait = "-" in words
    if sys.stdin is None or (sys.stdin.isatty() and not must_wait):
        return typed
    if typed and not must_wait and not select.select([sys.stdin], [], [], SILENT_PIPE_SECONDS)[0]:
        console.note(
            f"ketch: nothing came on stdin in {SILENT_PIPE_SECONDS} s, so it is left alone. "
            "Pass - to wait for it."
        )
        return typed
    data = sys.stdin.buffer.read(MAX_PIPED_BYTES + 1)
    if len(data) > MAX_PIPED_BYTES:
        raise UsageError("More than 10 MB was piped in. Save it, and name the file in the prompt.")
    piped = userfiles.decode(data, "stdin").text.rstrip()
    return "\n\n".join(part for part in (typed, piped) if part)
