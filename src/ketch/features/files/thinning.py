"""Show a long source file in less room: thinned, or as an outline. Line numbers stay true."""

import logging
from collections.abc import Iterable
from typing import Literal

import msgspec

from ketch.engine import syntax
from ketch.engine.secrets import Secrets
from ketch.features.files.paging import MAX_LINE_CHARACTERS
from ketch.features.files.structure import Structure, structure_of
from ketch.text import byte_length, counted

log = logging.getLogger(__name__)
Level = Literal["minimal", "aggressive"]
_OUTLINE_ROW_CHARACTERS = 160
_KEPT = {"minimal": "no comments or blank lines", "aggressive": "signatures only"}


class Row(msgspec.Struct, frozen=True):
    number: int
    text: str


class LongFile(msgspec.Struct, frozen=True):
    # Redacted while the file was whole, since what marks a secret may be on a line that goes.
    lines: list[str]
    lines_with_secrets: set[int]
    structure: Structure
    # Shown, so that a change in what is left out never passes for an unchanged read.
    version: str

    def heading(self, level: Level) -> str:
        return (
            f"[Thinned: {_KEPT[level]}. The file has {len(self.lines)} lines (version "
            f"{self.version}). Read with offset and limit for exact text, or offset=1 for all.]"
        )

    def thinned(self, level: Level) -> list[Row]:
        numbers: Iterable[int] = range(1, len(self.lines) + 1)
        if level == "aggressive":
            numbers = sorted(self.structure.signature_lines)
        rows = (self._row(number, MAX_LINE_CHARACTERS) for number in numbers)
        return [row for row in rows if row is not None]

    def outline(self, first_line: int, room: int) -> str:
        """The definitions from a line on. Inner ones give way when there is no room for all."""
        found = [each for each in self.structure.definitions if each.line >= first_line]
        rows: list[Row] = []
        for depth in sorted({min(each.depth, 3) for each in found}, reverse=True):
            lines = [each.line for each in found if each.depth <= depth]
            wanted = [row for line in lines if (row := self._row(line, _OUTLINE_ROW_CHARACTERS))]
            rows = fitting(wanted, room)
            if len(rows) == len(wanted):
                break
        if not rows:
            return ""
        heading = f"[Outline of lines {first_line} to {len(self.lines)} (version {self.version}):]"
        missing = len(found) - len(rows)
        footer = [f"[{counted(missing, 'more definition')}. Use Grep.]"] if missing else []
        return "\n".join([heading, *(row.text for row in rows), *footer])

    def _row(self, number: int, longest: int) -> Row | None:
        line = self.lines[number - 1]
        code = self.structure.uncommented.get(number, line)
        if not code.strip():
            return None
        if number in self.lines_with_secrets:
            code = line  # the tree's columns are those of the line before it was redacted
        clip_mark = f" [+{len(code) - longest} characters]" if len(code) > longest else ""
        return Row(number, f"{number}\t{code[:longest]}{clip_mark}")


def analyse(text: str, grammar: syntax.Grammar, digest: str, secrets: Secrets) -> LongFile | None:
    """None if the file cannot be thinned truthfully."""
    text = text.replace("\r\n", "\n")
    if "\r" in text:
        return None  # the parser and the pages would number its lines differently
    try:
        source = syntax.parse(text, grammar)
        if source.tree.root_node.has_error:
            return None
        structure = structure_of(source)
    except syntax.TooComplexError as error:
        log.info("A file is read plainly, as %s", error)
        return None
    lines = text.removesuffix("\n").split("\n")
    redacted = secrets.redact(text).removesuffix("\n").split("\n")
    if len(redacted) != len(lines):
        return None  # a secret of several lines became one placeholder
    changed = {at + 1 for at, line in enumerate(lines) if line != redacted[at]}
    return LongFile(redacted, changed, structure, digest[:6])


def fitting(rows: list[Row], room: int) -> list[Row]:
    """As many of the first rows as there are bytes for."""
    for count, row in enumerate(rows):
        room -= byte_length(row.text) + 1
        if room < 0:
            return rows[:count]
    return rows
