"""The diff that people see."""

from collections.abc import Iterator

from ketch.features.files import lines

_CONTEXT = 3
MAX_LINES = 2000
_MAX_COMPARED_LINES = 20_000
_MAX_LINE_CHARACTERS = 1000


def unified(name: str, before: str, after: str) -> str:
    old, new = lines.split(before), lines.split(after)
    # Only the changed middle is compared, so that a small edit of a huge file stays quick.
    shared_start = _shared_length(old, new)
    shared_end = _shared_length(old[shared_start:][::-1], new[shared_start:][::-1])
    skipped, dropped = max(0, shared_start - _CONTEXT), max(0, shared_end - _CONTEXT)
    old, new = old[skipped : len(old) - dropped], new[skipped : len(new) - dropped]
    rows = [f"--- {name}", f"+++ {name}"]
    for row in _hunks(old[:_MAX_COMPARED_LINES], new[:_MAX_COMPARED_LINES], skipped):
        if len(rows) == MAX_LINES:
            rows.append("[The diff goes on.]")
            break
        rows.append(lines.bare(row)[:_MAX_LINE_CHARACTERS])
    return "\n".join(rows)


def _shared_length(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(old), len(new)))


def _hunks(old: list[str], new: list[str], skipped: int) -> Iterator[str]:
    from difflib import SequenceMatcher

    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        old_span = _span(group[0][1], group[-1][2], skipped)
        new_span = _span(group[0][3], group[-1][4], skipped)
        yield f"@@ -{old_span} +{new_span} @@"
        for tag, old_start, old_end, new_start, new_end in group:
            mark = " " if tag == "equal" else "-"
            yield from (mark + line for line in old[old_start:old_end])
            if tag != "equal":
                yield from ("+" + line for line in new[new_start:new_end])


def _span(start: int, end: int, skipped: int) -> str:
    return f"{start + skipped + (end > start)},{end - start}"
