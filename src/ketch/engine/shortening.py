"""Shorten text that has yet to be redacted."""


def shortened(text: str, width: int) -> str:
    """On one line, and cut between words, since half a secret would not be recognised."""
    line = " ".join(text.split())
    if len(line) <= width:
        return line
    return line[: max(line.rfind(mark, 0, width) for mark in " \"'`(,") + 1].rstrip() + "…"
