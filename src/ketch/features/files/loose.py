"""Matches that differ from the file only in whitespace or quote style."""

import re

import msgspec

from ketch.engine import lines
from ketch.engine.syntax import indent_of, indent_unit

MAX_CHARACTERS = 50_000
_QUOTES = "'\"\u2018\u2019\u201c\u201d"
_SPACE = r"[^\S\r\n]"
_LINE_BREAKS = rf"{_SPACE}*+(?:{lines.NEWLINE}{_SPACE}*+)++"
_TAB_WIDTH = 4


def loose_pattern(old: str) -> re.Pattern[str] | None:
    """A pattern for the same words and signs on the same lines, from the first to the last."""
    stripped = old.strip()
    if not stripped or len(stripped) > MAX_CHARACTERS:
        return None
    body = _LINE_BREAKS.join(_line_pattern(line) for line in lines.split(stripped) if line.strip())
    before = r"(?<!\w)" if _is_word(stripped[0]) else ""
    if old[: len(old) - len(old.lstrip())] not in ("", " "):
        before = rf"(?<![^\r\n]){_SPACE}*+"  # it claims to start its line
    after = r"(?!\w)" if _is_word(stripped[-1]) else ""
    if "\n" in old[len(old.rstrip()) :]:
        after += rf"(?={_SPACE}*+(?:[\r\n]|\Z))"  # it claims to end its line
    return re.compile(before + body + after)


def _is_word(token: str) -> bool:
    return re.match(r"\w", token) is not None


def _line_pattern(line: str) -> str:
    pattern = ""
    previous = ""
    for token in re.findall(r"\w+|\S", line):
        if previous:
            pattern += _SPACE + ("++" if _is_word(previous) and _is_word(token) else "*+")
        pattern += f"[{_QUOTES}]" if token in _QUOTES else re.escape(token)
        previous = token
    return pattern


def rewritten(text: str, match: re.Match[str], old: str, new: str) -> tuple[int, int, str]:
    """The span to replace, and `new` in the file's own indentation."""
    start, end = match.span()
    line_start = max(text.rfind("\n", 0, start), text.rfind("\r", 0, start)) + 1
    starts_line = not text[line_start:start].strip()
    if starts_line:
        start = line_start
    old_lines, new_lines = _without_shared_margins(old, new)
    if not new_lines and starts_line and (rest := re.match(r"[ \t]*(\r\n|\n|\r)", text[end:])):
        return start, end + rest.end(), ""  # whole lines go, and leave no blank one
    if not new_lines:
        return end - len(match[0].lstrip()), end, ""  # the rest of the line keeps its indentation
    found = [lines.bare(line) for line in lines.split(text[start:end])]
    if not starts_line:
        # The first line has no indentation of its own, so the others go by that of its line.
        found[0] = indent_of(text[line_start:start]) + found[0]
    result = "\n".join(_reindented(found, old_lines, new_lines, indent_unit(text)))
    return start, end, result if starts_line else result.lstrip(" \t")


def _without_shared_margins(old: str, new: str) -> tuple[list[str], list[str]]:
    """The match leaves out blank lines around `old`, so as many go from around `new`."""
    old_lines, new_lines = re.split(r"\r\n|\n|\r", old), re.split(r"\r\n|\n|\r", new)
    for edge in (0, -1):
        while not old_lines[edge].strip():
            old_lines.pop(edge)
            if new_lines and not new_lines[edge].strip():
                new_lines.pop(edge)
    return old_lines, new_lines if new.strip() else []


class _Row(msgspec.Struct):
    """A line with text, and the blank lines before it."""

    text: str
    blanks: list[str]


def _rows(all_lines: list[str]) -> list[_Row]:
    """The last row has no text. It holds the blank lines at the end."""
    rows = [_Row("", [])]
    for line in all_lines:
        if line.strip():
            rows[-1].text = line
            rows.append(_Row("", []))
        else:
            rows[-1].blanks.append(line)
    return rows


def _reindented(found: list[str], old: list[str], new: list[str], unit: str) -> list[str]:
    """What the model did not change stays as the file has it, and the rest is shifted to fit."""
    file_rows, old_rows = _rows(found), _rows(old)
    *new_rows, last = _rows(new)
    old_texts = [row.text.rstrip() for row in old_rows[:-1]]
    places = lines.aligned(old_texts, [row.text.rstrip() for row in new_rows])
    model_unit = indent_unit("\n".join(new), indent_unit("\n".join(old), unit))
    step = len(model_unit.expandtabs(_TAB_WIDTH))
    result: list[str] = []
    previous = None
    for row, (place, is_same) in zip(new_rows, places, strict=True):
        keeps_gap = place != previous and len(row.blanks) == len(old_rows[place].blanks)
        result += file_rows[place].blanks if keeps_gap else row.blanks
        previous = place
        if is_same:
            result.append(file_rows[place].text)
        else:
            like = _best_reference(row.text, place, old_texts)
            result.append(_shifted(row.text, old_texts[like], file_rows[like].text, step, unit))
    return result + last.blanks


def _best_reference(line: str, place: int, old: list[str]) -> int:
    """The nearest old line at the same depth, or else the one in this line's place."""
    level = [index for index, each in enumerate(old) if _width(each) == _width(line)]
    return min(level, key=lambda index: abs(index - place), default=place)


def _shifted(line: str, reference: str, in_file: str, step: int, unit: str) -> str:
    levels, spare = divmod(_width(line) - _width(reference), step)
    indent = indent_of(in_file)
    indent = indent + unit * levels if levels >= 0 else indent[: levels * len(unit)]
    return indent + " " * spare + line.lstrip(" \t")


def _width(line: str) -> int:
    return len(indent_of(line).expandtabs(_TAB_WIDTH))
