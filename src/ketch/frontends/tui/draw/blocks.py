"""Blocks: the small, unchanging pieces that are laid out, and only while they are on screen."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, get_args

import msgspec
from rich.segment import Segment
from rich.style import Style

from ketch.frontends import diffs
from ketch.frontends.tui.draw import rows
from ketch.frontends.tui.draw.palette import Palette
from ketch.frontends.tui.draw.rows import BLANK, Row

Role = Literal["base", "bold", "muted", "faint", "primary", "accent", "success", "warning", "error"]
AgentTone = Literal["red", "green", "yellow", "blue", "magenta", "cyan"]
Tone = Role | AgentTone
AGENT_TONES: dict[str, Tone] = {name: name for name in get_args(AgentTone)}
_BLOCK_LINES = 50
_BLOCK_CHARACTERS = 10_000
_DIFF_LINE_CHARACTERS = 2000
_NUMBERS_FROM_WIDTH = 40
_SKIPPED = "⋮"


class Gap(msgspec.Struct, frozen=True):
    text: str = ""
    height: int = 1

    def draw(self, _width: int, _palette: Palette) -> list[Row]:
        return [BLANK] * self.height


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
    # It begins in the middle of a line.
    is_continued: bool = False

    def draw(self, width: int, palette: Palette) -> list[Row]:
        fill = palette.surface if self.is_filled else Style()
        style = fill + style_of(self.tone, palette)
        drawn = rows.wrap([Segment(rows.clean(self.text), style)], width - len(self.lead), fill)
        lead = Segment(self.lead, fill + palette.primary if self.is_filled else style)
        return _continued(rows.indented(drawn, lead), self.is_continued)


class Markdown(msgspec.Struct, frozen=True):
    text: str
    is_apart: bool = False
    is_continued: bool = False

    def draw(self, width: int, palette: Palette) -> list[Row]:
        from ketch.frontends.tui.draw import markdown

        drawn = rows.indented(markdown.draw(self.text, width - 2, palette), Segment("  "))
        if not drawn:
            return []
        if self.text.endswith(" \n") and not drawn[-1].text.endswith(" "):
            # A long line was cut after this space, which a copy needs.
            drawn[-1] = msgspec.structs.replace(drawn[-1], spans=[*drawn[-1].spans, Segment(" ")])
        return [BLANK, *drawn] if self.is_apart else _continued(drawn, self.is_continued)


class DiffLine(msgspec.Struct, frozen=True):
    kind: Literal["+", "-", " ", "file", "remark"]
    text: str
    number: int = 0
    is_continued: bool = False


class Diff(msgspec.Struct, frozen=True):
    lines: tuple[DiffLine, ...]

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)

    def draw(self, width: int, palette: Palette) -> list[Row]:
        return [row for line in self.lines for row in _diff_rows(line, width, palette)]


Block = Gap | Line | Prose | Markdown | Diff
GAP = Gap()
NO_GAP = Gap(height=0)


@lru_cache(maxsize=400)
def laid_out(block: Block, width: int, palette: Palette) -> list[Row]:
    return block.draw(width, palette)


def style_of(tone: Tone, palette: Palette) -> Style | None:
    if tone in AGENT_TONES:
        return palette.of_agents[tone]
    return None if tone == "base" else getattr(palette, tone)


def of_text(
    text: str, tone: Tone = "base", lead: str = "  ", is_filled: bool = False
) -> list[Block]:
    blocks: list[Block] = []
    for piece, is_continued in _pieces(text.strip("\n")):
        own_lead = " " * len(lead) if blocks else lead
        blocks.append(Prose(piece, tone, own_lead, is_filled, is_continued))
    return blocks


def of_diff(lines: list[DiffLine]) -> list[Block]:
    starts = range(0, len(lines), _BLOCK_LINES)
    return [Diff(tuple(lines[at : at + _BLOCK_LINES])) for at in starts]


def parse_diff(diff: str, names_files: bool = True) -> list[DiffLine]:
    lines: list[DiffLine] = []
    for part in diffs.parse(diff):
        match part:
            case diffs.File() if names_files:
                lines += [DiffLine("file", "")] if lines else []
                lines += _in_parts(DiffLine("file", part.name))
            case diffs.Remark():
                lines += _in_parts(DiffLine("remark", part.text))
            case diffs.Hunk():
                lines += [DiffLine("remark", _SKIPPED)] if lines and lines[-1].number else []
                for line in part.lines:
                    lines += _in_parts(DiffLine(line.sign, line.text, line.number))
    return lines


def parse_change(diff: str) -> list[DiffLine]:
    """A call's diff. An edit's heading names its one file already, and a merge's does not."""
    return parse_diff(diff, names_files=diff.startswith("diff --git"))


def _in_parts(line: DiffLine) -> Iterator[DiffLine]:
    """A long line comes in parts, and whole: a person may be approving it."""
    for at in range(0, max(len(line.text), 1), _DIFF_LINE_CHARACTERS):
        part = line.text[at : at + _DIFF_LINE_CHARACTERS]
        yield DiffLine(line.kind, part, line.number, is_continued=at > 0)


def _diff_rows(line: DiffLine, width: int, palette: Palette) -> list[Row]:
    if line.kind == "file":
        return Prose(line.text, "primary").draw(width, palette)
    if line.kind == "remark":
        lead = " " * (5 if line.text == _SKIPPED else 2)
        return Prose(line.text, "muted", lead, is_continued=line.is_continued).draw(width, palette)
    fill = {"+": palette.added, "-": palette.removed}.get(line.kind, Style())
    sign = {"+": palette.success, "-": palette.error}.get(line.kind)
    number = f"{line.number:>4} " if width >= _NUMBERS_FROM_WIDTH else ""
    drawn = rows.wrap([rows.span(line.text, fill)], width - len(number) - 4, fill)
    for text, style in ((f"{line.kind} ", fill + sign), (number, fill + palette.muted)):
        drawn = rows.indented(drawn, Segment(" " * len(text) if line.is_continued else text, style))
    return _continued(rows.indented(drawn, Segment("  ")), line.is_continued)


def _continued(drawn: list[Row], is_continued: bool) -> list[Row]:
    return [msgspec.structs.replace(drawn[0], is_wrapped=is_continued), *drawn[1:]]


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    """Each piece, and whether it begins in the middle of a line."""
    lines = text.split("\n")
    for start in range(0, len(lines), _BLOCK_LINES):
        piece = "\n".join(lines[start : start + _BLOCK_LINES])
        for at in range(0, max(len(piece), 1), _BLOCK_CHARACTERS):
            yield piece[at : at + _BLOCK_CHARACTERS], at > 0
