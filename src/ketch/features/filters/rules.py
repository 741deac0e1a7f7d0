"""The filter file's schema, and patterns that run under a time limit."""

import math
import re
import tomllib
from typing import Annotated, Any, Literal

import msgspec
import regex

from ketch.text import did_you_mean, one_line, well_formed

_PATTERN_SECONDS = 0.5
# The regex package unrolls counted repeats as it compiles, which no time limit covers.
_MAX_UNROLLED = 100_000
_Count = Annotated[int, msgspec.Meta(ge=0)]


class _Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Replacement(_Table, frozen=True):
    pattern: str
    replacement: str


class Summary(_Table, frozen=True):
    pattern: str
    message: str
    unless: str = ""


class Block(_Table, frozen=True):
    after: str
    until: str
    lines: str = ""


class Heading(_Table, frozen=True):
    """A line that is noise, unless something is kept under it."""

    pattern: str
    until: str = ""


class Rules(_Table, frozen=True):
    match_command: str
    description: str = ""
    # Escapes go from every filtered output, whatever this says.
    strip_ansi: bool = True
    replace: list[Replacement] = []
    match_output: list[Summary] = []
    strip_lines_matching: list[str] = []
    strip_within: list[Block] = []
    headings: list[Heading] = []
    keep_lines_matching: list[str] = []
    truncate_lines_at: _Count = 0
    head_lines: _Count = 0
    tail_lines: _Count = 0
    max_lines: _Count = 0
    on_empty: str = ""

    def patterns(self) -> list[str]:
        found = [self.match_command, *self.strip_lines_matching, *self.keep_lines_matching]
        found += [each.pattern for each in self.replace]
        for summary in self.match_output:
            found += [summary.pattern, summary.unless]
        for block in self.strip_within:
            found += [block.after, block.until, block.lines]
        for heading in self.headings:
            found += [heading.pattern, heading.until]
        return found


class _File(_Table, frozen=True):
    schema_version: Literal[1] = 1
    filters: dict[str, dict[str, Any]] = {}
    # A file with one filter may write `[[match_output]]` without the filter's name.
    match_output: list[dict[str, Any]] = []


class RunawayError(Exception):
    def __init__(self, culprit: "Filter", problem: str) -> None:
        super().__init__(problem)
        self.culprit = culprit


class Filter:
    def __init__(self, name: str, source: str, rules: Rules, is_built_in: bool) -> None:
        self.name = name
        self.source = source
        self.rules = rules
        self.is_built_in = is_built_in
        self._compiled: dict[str, regex.Pattern[str]] = {}
        # Other tools write a group as $1 or ${1}.
        self._replacements = [
            (each.pattern, re.sub(r"\$(?:(\d+)|\{(\w+)\})", r"\\g<\1\2>", each.replacement))
            for each in rules.replace
        ]

    def check(self) -> None:
        """Raises ValueError for the first mistake."""
        if self.rules.strip_lines_matching and self.rules.keep_lines_matching:
            raise ValueError("it has both strip_lines_matching and keep_lines_matching")
        for pattern in self.rules.patterns():
            try:
                self._compile(pattern)
            except (regex.error, RecursionError, OverflowError) as error:
                raise ValueError(f"the pattern {_quoted(pattern)} is invalid: {error}") from error

    def finds(self, patterns: list[str], text: str) -> bool:
        if self.is_built_in and len(patterns) > 1:
            # One search is quicker. A user's patterns may have flags or numbered groups.
            patterns = ["|".join(patterns)]
        for pattern in patterns:
            try:
                if self._compile(pattern).search(text, timeout=_PATTERN_SECONDS):
                    return True
            except (TimeoutError, MemoryError) as error:
                raise self._too_slow(pattern) from error
        return False

    def replace(self, text: str) -> str:
        for pattern, template in self._replacements:
            try:
                text = self._compile(pattern).sub(template, text, timeout=_PATTERN_SECONDS)
            except (TimeoutError, MemoryError) as error:
                raise self._too_slow(pattern) from error
            except (regex.error, IndexError, ValueError, OverflowError) as error:
                problem = f"the replacement for {_quoted(pattern)} is invalid: {error}"
                raise RunawayError(self, problem) from error
            if len(text) > _MAX_UNROLLED:
                raise RunawayError(self, f"replacing {_quoted(pattern)} makes a line too long")
        return well_formed(text)

    def _too_slow(self, pattern: str) -> RunawayError:
        return RunawayError(self, f"the pattern {_quoted(pattern)} takes too long")

    def _compile(self, pattern: str) -> regex.Pattern[str]:
        if pattern not in self._compiled:
            if not self.is_built_in and _unrolled_size(pattern) > _MAX_UNROLLED:
                raise OverflowError("its repeat counts are too large")
            self._compiled[pattern] = regex.compile(pattern, regex.MULTILINE)
        return self._compiled[pattern]


def parse(text: str, source: str, problems: list[str], is_built_in: bool = False) -> list[Filter]:
    """A file's sound filters. What is wrong with the others is added to `problems`."""
    try:
        file = msgspec.convert(tomllib.loads(text), _File, strict=False)
        if file.match_output and len(file.filters) != 1:
            raise ValueError("write [[filters.NAME.match_output]], to say whose it is")
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        problems.append(f"{source} is skipped: {error}.{_line_hint(text, str(error))}")
        return []
    filters = []
    for name, table in file.filters.items():
        shared = {"match_output": file.match_output} if file.match_output else {}
        try:
            rules = msgspec.convert(shared | table, Rules, strict=False)
            found = Filter(name, source, rules, is_built_in)
            if not is_built_in:  # the tests check those, and most are never compiled
                found.check()
            filters.append(found)
        except (ValueError, msgspec.ValidationError) as error:
            problems.append(skipped(name, source, str(error)) + _spelling_hint(table))
    return filters


def skipped(name: str, source: str, problem: str) -> str:
    return f"{source}: the filter {name} is skipped: {problem}."


def _line_hint(text: str, problem: str) -> str:
    """The line at fault, with what cannot be seen, such as a no-break space, spelled out."""
    place = re.search(r"\(at line (\d+)", problem)
    if place is None:
        return ""
    line = text.split("\n")[int(place[1]) - 1][:80]
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
    advice = " Put a pattern in single quotes." if "Unescaped" in problem else ""
    return f"{advice} The line is: {shown}"


def _spelling_hint(table: dict[str, Any]) -> str:
    unknown = [key for key in table if key not in Rules.__struct_fields__]
    return did_you_mean(unknown[0], Rules.__struct_fields__) if unknown else ""


def _unrolled_size(pattern: str) -> int:
    """An upper bound, which takes every repeated group to be inside the next."""
    of_groups = [max(int(count), 1) for count in re.findall(r"[)}]\{(\d{1,12})", pattern)]
    of_others = [int(count) for count in re.findall(r"(?<![)}])\{(\d{1,12})", pattern)]
    return math.prod(of_groups) * max([1, *of_others])


def _quoted(pattern: str) -> str:
    return f"`{one_line(pattern, 60)}`"
