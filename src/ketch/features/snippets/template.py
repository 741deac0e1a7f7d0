"""Fill a template in, and indent it for its place."""

import re
from bisect import bisect
from collections.abc import Callable

import msgspec

from ketch.engine.syntax import Family, indent_of, indent_unit
from ketch.errors import ToolError
from ketch.features.snippets.calls import string_pattern

MAX_EXPANSION_CHARACTERS = 100_000
_FIELD = re.compile(r"\{\{ *\.(?P<name>\w+) *\}\}(?P<comma>, *)?")
# Other doubled braces are code, as in JSX's style={{...base}}.
_ACTION = re.compile(r"\{\{-? *(?:\.\w|(?:if|range|with) +\.|(?:else|end) *-?\}\})[^\n}]{0,40}\}*")


class Layout(msgspec.Struct, frozen=True):
    # Of the line that the call is on.
    indent: str
    # One level of the file's indentation. Without it, the template keeps its own.
    unit: str | None


def render(
    template: str, value_of: Callable[[str], str], layout: Layout, family: Family | None
) -> str:
    if action := _ACTION.search(_FIELD.sub("", template)):
        raise ToolError(f"its template has {action[0]}, and only {{{{.name}}}} is understood")
    template = _indented(template, layout)
    strings = list(re.finditer(string_pattern(family), template))
    room = MAX_EXPANSION_CHARACTERS - len(template)

    def fill(field: re.Match[str]) -> str:
        nonlocal room
        value = value_of(field["name"])
        if not value and field["name"] == "ReturnZeros":
            return ""  # and its comma, for a function that returns only an error
        begun = bisect(strings, field.start(), key=re.Match.start)
        if begun and field.start() < strings[begun - 1].end():
            value = _inside_quotes(value, template[strings[begun - 1].end() - 1], family)
        elif line_start := template.rfind("\n", 0, field.start()) + 1:
            deeper = indent_of(template[line_start:]).removeprefix(layout.indent)
            value = _shifted(value, deeper, family)
        room -= len(value)
        if room < 0:
            raise ToolError(f"it would be over {MAX_EXPANSION_CHARACTERS:,} characters long")
        return value + (field["comma"] or "")

    return _FIELD.sub(fill, template)


def _indented(template: str, layout: Layout) -> str:
    own_unit = indent_unit(template)
    rows = []
    for row in re.split(r"\r?\n", template.rstrip("\r\n")):
        levels = 0
        while row.startswith(own_unit, levels * len(own_unit)):
            levels += 1
        rows.append((layout.unit or own_unit) * levels + row[levels * len(own_unit) :])
    first, *others = rows
    return "\n".join([first, *(layout.indent + row if row.strip() else "" for row in others)])


def _inside_quotes(value: str, quote: str, family: Family | None) -> str:
    """The template supplies the quotes, so a string loses its own."""
    if re.fullmatch(r"""(?s)(["'`])(?:\\.|(?!\1)[^\\])*\1""", value):
        value = value[1:-1]
    is_raw = quote == "#" or (quote == "`" and family == "go")
    if is_raw:
        return value
    return re.sub(rf"\\.|{re.escape(quote)}", lambda found: found[0].rjust(2, "\\"), value)


def _shifted(value: str, indent: str, family: Family | None) -> str:
    """An argument's later lines go as deep as its first. Those inside a string are its content."""

    def shift(found: re.Match[str]) -> str:
        return found[0] + indent if found[0] == "\n" else found[0]

    return re.sub(rf"{string_pattern(family)}|\n(?![\r\n])", shift, value)
