"""The changes that commands make to a buffer, and where each leaves the cursor."""

import re
from collections.abc import Callable

from ketch.frontends.tui.vim import lines
from ketch.frontends.tui.vim.buffer import Buffer
from ketch.frontends.tui.vim.limits import allowed_copies
from ketch.frontends.tui.vim.regions import Span
from ketch.frontends.tui.vim.registers import Clip

CASES: dict[str, Callable[[str], str]] = {"g~": str.swapcase, "gu": str.lower, "gU": str.upper}

_NOT_A_BREAK = re.compile(r"[^\n]")


def delete(buffer: Buffer, span: Span) -> None:
    if not span.linewise:
        clear(buffer, span)
        return
    start, end = span.start, span.end
    everything = end - start == len(buffer.text)
    if end < len(buffer.text):
        end += 1
    elif start > 0:
        start -= 1
    buffer.edit(start, end, "")
    buffer.lineless = everything
    buffer.move(lines.first_nonblank(buffer.text, start))


def clear(buffer: Buffer, span: Span) -> None:
    """Like `delete`, but whole lines leave an empty one to type in."""
    if span.linewise and "\n" in buffer.text[span.start : span.end]:
        # Vim removes the lines below the first before anything else, and undo returns there.
        buffer.begin_step(span.start, lines_below=1)
    buffer.edit(span.start, span.end, "")
    buffer.move(span.start)


def change_case(buffer: Buffer, span: Span, operator: str) -> None:
    text = buffer.text
    end = span.end
    if span.void and lines.at_start(text, span.start):
        # Vim overshoots on a motion that goes nowhere from the start of a line.
        end = lines.end(text, end) if end else lines.advance(text, end, 1)[0]
    original = text[span.start : end]
    table = {ord(point): CASES[operator](point) for point in set(original)}
    if operator != "gU":
        # Toggling ß to SS could not be toggled back.
        table = {code: changed for code, changed in table.items() if len(changed) == 1}
    buffer.edit(span.start, end, original.translate(table))
    buffer.move(span.cursor)


def toggle_case(buffer: Buffer, count: int) -> bool:
    end, passed = lines.advance(buffer.text, buffer.cursor, count)
    if passed:
        change_case(buffer, Span(buffer.cursor, end, buffer.cursor), "g~")
        buffer.move(end)
    return passed > 0


def overwrite(buffer: Buffer, count: int, character: str) -> bool:
    start = buffer.cursor
    end, passed = lines.advance(buffer.text, start, count)
    if passed < count:
        return False
    if character == "\n":
        buffer.edit(start, end, "\n")
        buffer.move(start + 1)
    else:
        buffer.edit(start, end, character * count)
        buffer.move(start + count - 1)
    return True


def fill(buffer: Buffer, span: Span, character: str) -> None:
    if span.void or buffer.lineless:
        return
    original = buffer.text[span.start : span.end]
    unmarked = original.translate(
        {ord(point): "" for point in set(original) if lines.is_mark(point)}
    )
    buffer.edit(span.start, span.end, _NOT_A_BREAK.sub(lambda _: character, unmarked))
    buffer.move(span.start)


def join(buffer: Buffer, count: int) -> None:
    """Make one line of the `count` lines from the cursor down."""
    start = lines.start(buffer.text, buffer.cursor)
    joined = buffer.text[start:].split("\n", count)[:count]
    end = start + len("\n".join(joined))
    pieces = [joined[0]]
    size, seam = len(joined[0]), 0
    previous = joined[0]
    for line in joined[1:]:
        piece = line.lstrip(lines.BLANKS)
        spaced = size and piece and piece[0] != ")" and not previous.endswith((" ", "\t"))
        pieces.append(" " + piece if spaced else piece)
        seam, previous = size, piece
        size += len(pieces[-1])
    buffer.edit(start, end, "".join(pieces))
    buffer.lineless = False
    buffer.move(start + seam)


def _copies(clip: Clip, count: int) -> str:
    separator = "\n" if clip.linewise else ""
    return separator.join([clip.text] * allowed_copies(count, len(clip.text + separator)))


def put(buffer: Buffer, clip: Clip, count: int, after: bool) -> None:
    text, cursor = buffer.text, buffer.cursor
    if not clip.linewise:
        steps_over = after and not lines.at_end(text, cursor)
        put_at(buffer, lines.after(text, cursor) if steps_over else cursor, clip, count)
    elif after:
        end = lines.end(text, cursor)
        buffer.edit(end, end, "\n" + _copies(clip, count))
        buffer.move(lines.first_nonblank(buffer.text, end + 1))
    else:
        start = lines.start(text, cursor)
        buffer.edit(start, start, _copies(clip, count) + "\n")
        buffer.move(lines.first_nonblank(buffer.text, start))


def put_at(buffer: Buffer, offset: int, clip: Clip, count: int) -> None:
    """Put inside a line. Whole lines split it in two."""
    added = _copies(clip, count)
    if clip.linewise:
        buffer.edit(offset, offset, f"\n{added}\n")
        buffer.move(lines.first_nonblank(buffer.text, offset + 1))
    elif added:
        buffer.edit(offset, offset, added)
        buffer.move(offset if "\n" in added else offset + len(added) - 1)


def put_over(buffer: Buffer, span: Span, clip: Clip, count: int) -> None:
    if span.linewise:
        buffer.edit(span.start, span.end, _copies(Clip(clip.text, linewise=True), count))
        buffer.move(lines.first_nonblank(buffer.text, span.start))
    else:
        had_no_lines = buffer.lineless
        clear(buffer, span)
        put_at(buffer, span.start, clip, count)
        if had_no_lines and buffer.text.endswith("\n"):
            buffer.edit(len(buffer.text) - 1, len(buffer.text), "")
            buffer.move(buffer.cursor)


def paste(buffer: Buffer, span: Span, text: str) -> None:
    buffer.edit(span.start, span.end, text)
    buffer.move(span.start + len(text) - 1)
