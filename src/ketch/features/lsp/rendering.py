"""Servers' answers as compact text. Files that a rule hides are left out."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import msgspec

from ketch.config.paths import absolute
from ketch.engine.shortening import shortened
from ketch.engine.workspace import Workspace
from ketch.features.lsp import source, wire
from ketch.features.lsp.source import Source
from ketch.text import one_line, printable

MAX_ROWS = 200
_MAX_HOVER_CHARACTERS = 3000
_LINE_WIDTH = 160
_MESSAGE_WIDTH = 240
_LEVELS = {1: "error", 2: "warning", 3: "note", 4: "hint"}
_CALLABLE_KINDS = (6, 9, 12)
_VALUE_KINDS = (13, 14, 26)


class Finding(msgspec.Struct, frozen=True):
    path: Path
    source: Source
    diagnostic: wire.Diagnostic


def diagnostics(findings: list[Finding], workspace: Workspace, limit: int) -> str:
    """Errors come first. Within a level, files keep their order."""
    files = list(dict.fromkeys(each.path for each in findings))

    def order(each: Finding) -> tuple[int, int, wire.Position]:
        return each.diagnostic.level, files.index(each.path), each.diagnostic.range.start

    rows = []
    for each in sorted(findings, key=order):
        found = each.diagnostic
        place = f"{workspace.shown(each.path)}:{each.source.number_of(found.range.start.line)}"
        without_notes = found.message.partition("\ninfo: ")[0]  # ty lists each folder it searched
        message = shortened(printable(without_notes), _MESSAGE_WIDTH)
        code = "" if found.code in (None, "") else f" [{one_line(printable(str(found.code)), 60)}]"
        rows.append(f"{place}: {_LEVELS.get(found.level, 'note')}: {message}{code}")
    return _at_most(list(dict.fromkeys(rows)), limit)


def is_hidden(uri: str, workspace: Workspace) -> bool:
    """It blocks."""
    path = wire.path_of(uri)
    return path is not None and any(map(workspace.hidden_by, (path, absolute(path))))


def locations(found: list[wire.Location], workspace: Workspace) -> str:
    """Each as `path:line: text`, in the given order. It blocks."""
    load = cache(source.load_if_text)
    is_shown = cache(lambda uri: not is_hidden(uri, workspace))
    places = dict.fromkeys((each.address, each.start.line) for each in found)
    shown = [(uri, index) for uri, index in places if is_shown(uri)]
    rows = []
    for uri, index in shown[:MAX_ROWS]:
        path = wire.path_of(uri)
        text = load(path) if path else None
        name = workspace.shown(path) if path else one_line(printable(uri), _LINE_WIDTH)
        rows.append(f"{name}:{_numbered(text, index)}" if text else f"{name}:{index + 1}")
    return "\n".join(rows + _more(len(shown) - len(rows)))


def outline(symbols: list[wire.Symbol], text: Source) -> str:
    """One row for each line that declares something, indented by depth."""
    rows: dict[int, str] = {}
    for symbol, depth in walk(symbols):
        index = symbol.start.line
        rows.setdefault(index, "  " * depth + _numbered(text, index))
    return _at_most([rows[index] for index in sorted(rows)], MAX_ROWS)


def walk(symbols: list[wire.Symbol], depth: int = 0) -> Iterator[tuple[wire.Symbol, int]]:
    """Parents come before their children. The variables of a function are left out."""
    for symbol in symbols:
        yield symbol, depth
        children = symbol.children or []
        if symbol.kind in _CALLABLE_KINDS:
            children = [child for child in children if child.kind not in _VALUE_KINDS]
        yield from walk(children, depth + 1)


def hover(answer: wire.Hover) -> str:
    parts = answer.contents if isinstance(answer.contents, list) else [answer.contents]
    text = "\n".join(part if isinstance(part, str) else part.value for part in parts)
    without_rules = re.sub(r"(?m)^(```\w*|-{3,})$", "", printable(text))
    without_links = re.sub(r"\[([^][]*)\]\(file:[^\s()]*\)", r"\1", without_rules)
    text = re.sub(r"\n{2,}", "\n", without_links).strip()
    if len(text) <= _MAX_HOVER_CHARACTERS:
        return text
    start, newline, _ = text[:_MAX_HOVER_CHARACTERS].rpartition("\n")
    start += newline
    return start + shortened(text[len(start) :], _MAX_HOVER_CHARACTERS - len(start))


def _numbered(text: Source, index: int) -> str:
    return f"{text.number_of(index)}: {shortened(printable(text.line(index)), _LINE_WIDTH)}"


def _at_most(rows: list[str], limit: int) -> str:
    return "\n".join(rows[:limit] + _more(len(rows) - limit))


def _more(number: int) -> list[str]:
    return [f"[{number} more]"] if number > 0 else []
