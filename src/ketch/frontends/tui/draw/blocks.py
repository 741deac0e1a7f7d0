"""Blocks: the small, unchanging pieces that are laid out, and only while they are on screen."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

import msgspec
from rich.segment import Segment
from rich.style import Style

from ketch.frontends.tui.draw import rows
from ketch.frontends.tui.draw.palette import Palette
from ketch.frontends.tui.draw.rows import BLANK, Row

Tone = Literal["base", "bold", "muted", "faint", "primary", "accent", "success", "warning", "error"]
_BLOCK_LINES = 50
_BLOCK_CHARACTERS = 10_000
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_GIT_NOISE = ("diff --git ", "index ", "--- ", "\\ ")


class Gap(msgspec.Struct, frozen=True):
    text: str = ""

    def draw(self, _width: int, _palette: Palette) -> list[Row]:
        return [BLANK]


class Line(msgspec.Struct, frozen=True):
    """One row, cut short if need be. Its first part is decoration."""

    parts: tuple[tuple[str, Tone], ...]

    @property
    def text(self) -> str:
        return "".join(text for text, _ in self.parts)

    def draw(self, width: int, palette: Palette) -> list[Row]:
        spans = [rows.span(text, style_of(tone, palette)) for text, tone in self.parts]
        return [Row(rows.cropped(spans, width), gutter=rows.width_of(spans[:1]))]


class Prose(msgspec.Struct, frozen=True):
    text: str
    tone: Tone = "base"
    lead: str = "  "
    is_filled: bool = False

    def draw(self, width: int, palette: Palette) -> list[Row]:
        fill = palette.surface if self.is_filled else Style()
        style = fill + style_of(self.tone, palette)
        drawn = rows.wrap([Segment(rows.clean(self.text), style)], width - len(self.lead), fill)
        lead = Segment(self.lead, fill + palette.primary if self.is_filled else style)
        return rows.indented(drawn, lead)


class Markdown(msgspec.Struct, frozen=True):
    text: str
    is_apart: bool = False

    def draw(self, width: int, palette: Palette) -> list[Row]:
        from ketch.frontends.tui.draw import markdown

        drawn = rows.indented(markdown.draw(self.text, width - 2, palette), Segment("  "))
        return [BLANK, *drawn] if self.is_apart and drawn else drawn


class DiffLine(msgspec.Struct, frozen=True):
    kind: Literal["+", "-", " ", "file", "remark"]
    text: str
    number: int = 0


class Diff(msgspec.Struct, frozen=True):
    lines: tuple[DiffLine, ...]

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)

    def draw(self, width: int, palette: Palette) -> list[Row]:
        return [row for line in self.lines for row in _diff_rows(line, width, palette)]


Block = Gap | Line | Prose | Markdown | Diff
GAP = Gap()


@lru_cache(maxsize=400)
def laid_out(block: Block, width: int, palette: Palette) -> list[Row]:
    return block.draw(width, palette)


def style_of(tone: Tone, palette: Palette) -> Style | None:
    return None if tone == "base" else getattr(palette, tone)


def of_text(
    text: str, tone: Tone = "base", lead: str = "  ", is_filled: bool = False
) -> list[Block]:
    blocks: list[Block] = []
    for piece in _pieces(text.strip("\n")):
        blocks.append(Prose(piece, tone, " " * len(lead) if blocks else lead, is_filled))
    return blocks


def of_diff(lines: list[DiffLine]) -> list[Block]:
    starts = range(0, len(lines), _BLOCK_LINES)
    return [Diff(tuple(lines[at : at + _BLOCK_LINES])) for at in starts]


def parse_diff(diff: str, names_files: bool = True) -> list[DiffLine]:
    """Line counts say where a hunk ends, so that a removed `-- x` is not taken for a heading."""
    lines: list[DiffLine] = []
    old = new = left = 0
    old_name = ""
    for line in diff.split("\n"):
        sign, rest = line[:1], line[1 : _BLOCK_CHARACTERS // 5]
        if left > 0 and sign in ("+", "-", " "):
            kind: Literal["+", "-", " "] = "+" if sign == "+" else "-" if sign == "-" else " "
            lines.append(DiffLine(kind, rest, old if sign == "-" else new))
            old, new, left = old + (sign != "+"), new + (sign != "-"), left - 1 - (sign == " ")
        elif hunk := _HUNK.match(line):
            old, new, left = int(hunk[1]), int(hunk[3]), int(hunk[2] or 1) + int(hunk[4] or 1)
            lines += [DiffLine("remark", "⋮")] if lines and lines[-1].number else []
        elif line.startswith("+++ "):
            name = old_name if line == "+++ /dev/null" else line[4:]
            lines += [DiffLine("file", name)] if names_files else []
        elif line and not line.startswith(_GIT_NOISE):
            lines.append(DiffLine("remark", line))
        old_name = line[4:] if line.startswith("--- ") else old_name
    return lines


def _diff_rows(line: DiffLine, width: int, palette: Palette) -> list[Row]:
    if line.kind == "file":
        return Prose(line.text, "primary").draw(width, palette)
    if line.kind == "remark":
        return Prose(line.text, "muted", " " * (5 if line.text == "⋮" else 2)).draw(width, palette)
    fill = {"+": palette.added, "-": palette.removed}.get(line.kind, Style())
    sign = {"+": palette.success, "-": palette.error}.get(line.kind)
    number = f"{line.number:>4} " if width >= 40 else ""
    drawn = rows.wrap([rows.span(line.text, fill)], width - len(number) - 4, fill)
    drawn = rows.indented(drawn, Segment(f"{line.kind} ", fill + sign))
    return rows.indented(rows.indented(drawn, Segment(number, fill + palette.muted)), Segment("  "))


def _pieces(text: str) -> Iterator[str]:
    lines = text.split("\n")
    for start in range(0, len(lines), _BLOCK_LINES):
        piece = "\n".join(lines[start : start + _BLOCK_LINES])
        for at in range(0, max(len(piece), 1), _BLOCK_CHARACTERS):
            yield piece[at : at + _BLOCK_CHARACTERS]
