"""Find `~name(args)` in text, and split its arguments."""

import re
from collections.abc import Collection, Iterator
from functools import cache

import msgspec

from ketch.engine.syntax import Family
from ketch.errors import ToolError

MAX_CALLS = 200
MAX_CALL_CHARACTERS = 20_000
MAX_NESTING = 64
# After a word or another tilde it is an operator or a path, as in `~~round(x)`.
_OPENING = r"(?<![\w~])~(?P<name>[A-Za-z_]\w*)\("
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}

_DOUBLE = r'"(?:\\.|[^"\\\n])*+"'
# An apostrophe inside a word opens nothing, but Python's prefixes may come before a quote.
_SINGLE = r"(?<!\w)(?i:[rbfu]{1,2})?'(?:\\.|[^'\\\n])*+'"
_CHARACTER = r"'(?:\\.[^'\n]{0,8}|[^'\\\n])'"
_TRIPLE = [r'"""(?:\\.|[^\\])*?"""', r"(?i:[rbfu]{1,2})?'''(?:\\.|[^\\])*?'''"]
_BACKTICKS = r"`(?:\\.|[^`\\])*+`"
_STRINGS: dict[Family | None, list[str]] = {
    "go": [_DOUBLE, _CHARACTER, r"`[^`]*+`"],
    "python": [*_TRIPLE, _DOUBLE, _SINGLE],
    "rust": [r'\br(?P<fence>#*)".*?(?:"(?P=fence)|\Z)', r'"(?:\\.|[^"\\])*+"', _CHARACTER],
    "script": [_DOUBLE, _SINGLE, _BACKTICKS],
    None: [_DOUBLE, _SINGLE, _BACKTICKS],
}


class Call(msgspec.Struct, frozen=True):
    name: str
    start: int
    end: int
    # The text between its brackets.
    inside: str = ""
    # Why it cannot be read. That is no failure yet, as it may lie in a comment.
    problem: str = ""


def string_pattern(family: Family | None) -> str:
    # Were an escaped quote to open a string, each in an unclosed one would start a new search.
    return rf"(?<!\\)(?s:{'|'.join(_STRINGS[family])})"


def find(text: str, names: Collection[str], family: Family | None) -> list[Call]:
    """Calls of the known names, in order."""
    calls: list[Call] = []
    for opening in re.finditer(_OPENING, text):
        if opening["name"] in names and (not calls or opening.start() >= calls[-1].end):
            if len(calls) == MAX_CALLS:
                raise ToolError(f"There are more than {MAX_CALLS} snippets. Use several calls.")
            calls.append(_read(opening, names, family))
    return calls


def split(inside: str, family: Family | None, has_generics: bool = False) -> list[str]:
    """With `has_generics`, a comma between < and > separates nothing."""
    openers, closers = ("([{<", ")]}>") if has_generics else ("([{", ")]}")
    arguments, depth, start = [], 0, 0
    for token in _tokens(inside, 0, family):
        mark = "(" if token["name"] else token["mark"]
        if mark in openers:
            depth += 1
        elif mark in closers:
            depth = max(depth - 1, 0)
        elif mark == "," and depth == 0:
            arguments.append(inside[start : token.start()].strip())
            start = token.end()
    last = inside[start:].strip()
    return [*arguments, last] if last else arguments


def _read(opening: re.Match[str], names: Collection[str], family: Family | None) -> Call:
    text, name = opening.string, opening["name"]
    problem = f"its ( is not closed within {MAX_CALL_CHARACTERS:,} characters"
    expected = [")"]
    for token in _tokens(text, opening.end(), family):
        mark = "(" if token["name"] else token["mark"]
        if token["name"] in names:
            problem = f"it holds ~{token['name']}, and snippets do not nest"
            break
        if mark in "([{":
            expected.append(_CLOSERS[mark])
        elif mark in ")]}" and (wanted := expected.pop()) != mark:
            problem = f"it has a {mark} where a {wanted} is due"
            break
        if not expected:
            return Call(name, opening.start(), token.end(), text[opening.end() : token.start()])
        if len(expected) > MAX_NESTING:
            problem = f"its brackets nest more than {MAX_NESTING} deep"
            break
    return Call(name, opening.start(), opening.end(), problem=problem)


def _tokens(text: str, start: int, family: Family | None) -> Iterator[re.Match[str]]:
    """The brackets, commas and openings of calls that lie outside strings."""
    for token in _token_pattern(family).finditer(text, start, start + MAX_CALL_CHARACTERS):
        if token["mark"] or token["name"]:
            yield token


@cache
def _token_pattern(family: Family | None) -> re.Pattern[str]:
    return re.compile(rf"{string_pattern(family)}|{_OPENING}|[-=]>|(?P<mark>[()\[\]{{}}<>,])")
