"""Secrets that the redactor would miss, since a search shows only a part of them."""

import io
import logging
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from pathlib import Path

from ketch.engine.secrets import Secrets

log = logging.getLogger(__name__)
_CHUNK_CHARACTERS = 1_000_000
# Keys are looked for in this many chunks from the start of a file.
_MAX_CHUNKS = 100
# More than the longest key, so that one of two neighbouring windows holds all of it.
_OVERLAP_CHARACTERS = 32_000
_KEY_LINE = re.compile(rb"(?<!\\)[A-Za-z0-9+/=]{16,}")
_CLIPPED_ROW = re.compile(
    rb"(?m)^(\d+[:-])(.*)( \[\.\.\. (?:omitted end of long line|\d+ more match(?:es)?)\]\r?)$"
)
# A password may hold any sign, so only these surely end a word.
_WORD_ENDS = b" \t\"'`,;"
_LONGEST_WORD = 200


def masked(rows: bytes, path: Path, secrets: Secrets) -> bytes:
    """One file's numbered rows, without cut words and without the lines of its private keys."""
    if b" [... " in rows:
        rows = _CLIPPED_ROW.sub(lambda row: row[1] + _without_cut_word(row[2]) + row[3], rows)
    if not _KEY_LINE.search(rows):
        return rows
    try:
        key_lines = _key_lines(path)
    except OSError as error:
        log.warning("Could not look for private keys in %s: %s", path, error)
        return b"[It could not be read again to check for secrets.]\n\n"

    def placeholder(found: re.Match[bytes]) -> bytes:
        line = found[0].decode()
        if line not in key_lines:
            return found[0]
        # Between its marks, since the redactor remembers the lines of only a few keys.
        header, footer = (f"\n-----{mark} PRIVATE KEY-----\n" for mark in ("BEGIN", "END"))
        return secrets.redact_part(header, line, footer).encode()

    return _KEY_LINE.sub(placeholder, rows) if key_lines else rows


def _without_cut_word(text: bytes) -> bytes:
    start = max(map(text.rfind, _WORD_ENDS)) + 1
    if len(text) - start <= _LONGEST_WORD:
        return text[:start]
    # Dense text, such as a URL. A line that is all one word stays, or nothing would be shown.
    return re.sub(rb"(?<=[^\w+/.-])[\w+/.-]+\Z", b"", text)


def _key_lines(path: Path) -> set[str]:
    from ketch.engine import secret_patterns

    found: set[str] = set()
    with path.open("rb") as file:
        # ripgrep decodes what has such a BOM, and takes all else as bytes.
        codec = "utf-16" if file.peek(2).startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "latin-1"
        with io.TextIOWrapper(file, codec, "replace") as stream:
            window = ""
            for _ in range(_MAX_CHUNKS):
                if not (chunk := stream.read(_CHUNK_CHARACTERS)):
                    break
                window = window[-_OVERLAP_CHARACTERS:] + chunk
                if secret_patterns.PRIVATE_KEY_MARK in window:
                    found.update(window[start:end] for start, end in secret_patterns.find(window))
    return found
