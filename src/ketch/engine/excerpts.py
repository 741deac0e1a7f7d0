"""The part of a long output that is worth a model's tokens."""

import re
from collections.abc import Iterator
from pathlib import Path

from ketch.text import first_bytes

EXCERPT_BYTES = 4000
_LINE_BYTES = 240
_CHUNK_BYTES = 1 << 20
# Lines examined in all, and then for each hint in a chunk, so that a flood of errors stays quick.
_MAX_CANDIDATES = 100_000
_MIN_CHUNK_CANDIDATES = 200
# Searched for first, since bytes.find is many times faster than a pattern.
_HINTS = (b"error", b"fail", b"fatal", b"panic", b"exception", b"traceback", b"assert", b"\ne   ")
_SIGN = re.compile(
    rb"(?:\b|(?<=[a-z]))(?:Error|Exception)\b|^E   "
    rb"|(?i:(?<![\w/.-])(?:error|fail(?:ed|ure|s)?|fatal|panic(?:ked)?|traceback|assert(?:ion)?)"
    rb"(?![\w/-]|\.\w))"
)


def decode_output(data: bytes) -> str:
    return data.decode("utf-8", "replace").replace("\0", "\ufffd")


def looks_binary(data: bytes) -> bool:
    sample = decode_output(data[:4096])
    return len(sample) > 32 and sample.count("\ufffd") > len(sample) * 0.25


def excerpt(stored: Path, tail: bytes, size: int = EXCERPT_BYTES) -> str:
    """The head, error lines from the middle, and the tail. `tail` may reach past the file."""
    with stored.open("rb") as file:
        head = file.read(size // 5)
    head = head[: head.rfind(b"\n") + 1] or head
    tail = tail[-size * 2 // 5 :]
    tail = tail[tail.find(b"\n", 0, len(tail) // 2) + 1 :]
    errors = _error_lines(stored, shown=head + tail, size=size * 2 // 5)
    middle = ["[... error lines, numbered ...]", *errors, "[...]"] if errors else ["[...]"]
    start = first_bytes(decode_output(head), size // 5).rstrip("\n")
    return "\n".join([start, *middle, decode_output(tail).rstrip("\n")])


def _error_lines(stored: Path, shown: bytes, size: int) -> list[str]:
    found = []
    shapes = set()
    for number, line in _candidates(stored):
        shape = re.sub(rb"\d+", b"", line)
        if shape in shapes or line in shown or not _SIGN.search(line):
            continue
        shapes.add(shape)
        found.append(f"{number}: {first_bytes(decode_output(line), _LINE_BYTES)}")
        size -= len(found[-1].encode())
        if size <= 0:
            break
    return found


def _candidates(stored: Path) -> Iterator[tuple[int, bytes]]:
    number = 1
    budget = _MAX_CANDIDATES
    with stored.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES) + file.readline(_LINE_BYTES * 10):
            counted_to = 0
            for start in _hinted_lines(chunk.lower(), max(budget, _MIN_CHUNK_CANDIDATES)):
                budget -= 1
                number += chunk.count(b"\n", counted_to, start)
                counted_to = start
                yield number, chunk[start : start + _LINE_BYTES].partition(b"\n")[0].rstrip()
            number += chunk.count(b"\n", counted_to)


def _hinted_lines(lowered: bytes, limit: int) -> list[int]:
    starts = set()
    for hint in _HINTS:
        at = lowered.find(hint)
        for _ in range(limit):
            if at < 0:
                break
            starts.add(lowered.rfind(b"\n", 0, at + 1) + 1)
            line_end = lowered.find(b"\n", at + 1)
            at = lowered.find(hint, line_end) if line_end >= 0 else -1
    return sorted(starts)
