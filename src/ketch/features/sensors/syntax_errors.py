"""Find the syntax errors that an edit made. Everything here blocks."""

import ast
import json
import re
import subprocess
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec

from ketch.config import jsonc
from ketch.engine import programs, syntax
from ketch.engine.syntax import Grammar
from ketch.errors import UsageError
from ketch.features.sensors import c_pairs, c_semicolons
from ketch.features.sensors.mistakes import Mistake
from ketch.text import one_line

MAX_REPORTED = 3
# These parsers hold the interpreter's lock, and so the event loop, until they are done.
_MAX_UNBROKEN_CHARACTERS = 400_000
_BASH_SECONDS = 5
_FILE_NAME = "<edited>"
# What later Pythons than the one that runs ketch have added.
_NEWER_PYTHON = (
    r"""^\s*type \w+|\b(def|class) \w+\[|\b[rR]?[fFtT][rR]?["']|^\s*except\b.*,|^\s*lazy """
)
_JSON_WITH_COMMENTS = r"(?i)\.jsonc$|[tj]sconfig|/\.[\w.-]+(/[^/]+)?$|devcontainer|deno|biome"
# Sound code that the grammars are known to reject.
_GRAMMAR_GAPS = {
    "script": r"(?<!&)&(?![&=])|\bimport\(|>`|export type \*|[<,] *(in|out) ",
    "rust": r"unsafe extern|\bsafe (fn|static)",
    "other": r"(instanceof|case) [\w.]+\(",
}
_JAVA = Grammar("other", "tree_sitter_java", frozenset())
_C_SUFFIXES = (".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx", ".cu", ".cuh")

Checker = Callable[[str], list[Mistake]]


def can_check(path: Path) -> bool:
    return _checker(path, "") is not None


def new_ones(path: Path, before: str, after: str) -> list[Mistake]:
    before, after = (re.sub(r"\r\n?", "\n", text.lstrip("\ufeff")) for text in (before, after))
    check = _checker(path, before)
    try:
        found = _with_text(check(after), after) if check else []
        old = _with_text(check(before), before) if check and found and before.strip() else []
    except (syntax.TooComplexError, RecursionError, MemoryError, subprocess.TimeoutExpired):
        return []  # over a limit, so that nothing is known
    if not old:
        return found[:MAX_REPORTED]
    # One mistake hides or shifts another, so only a line that the edit made can be blamed.
    lines = [Counter(line.strip() for line in text.split("\n")) for text in (after, before)]
    made = lines[0] - lines[1]
    return [each for each in found if each.text in made][:MAX_REPORTED]


def _with_text(found: list[Mistake], text: str) -> list[Mistake]:
    lines = text.rstrip("\n").split("\n")
    placed = {min(max(each.line, 1), len(lines)): each for each in reversed(found)}
    replace = msgspec.structs.replace
    return [replace(placed[at], line=at, text=lines[at - 1].strip()) for at in sorted(placed)]


def _checker(path: Path, before: str) -> Checker | None:
    suffix, grammar = path.suffix.lower(), syntax.grammar_of(path)
    if grammar is not None:
        return partial(_python if grammar.family == "python" else _by_tree, grammar)
    if suffix in (".json", ".jsonc", ".ipynb"):
        is_loose = re.search(_JSON_WITH_COMMENTS, f"/{path.parent.name}/{path.name}")
        return _loose_json if is_loose or re.search(r"(?m)^\s*/[/*]", before) else _json
    if suffix == ".java":
        return partial(_by_tree, _JAVA)
    if suffix in _C_SUFFIXES:
        return partial(_c, path.suffix == ".c")
    return {".toml": _toml, ".yaml": _yaml, ".yml": _yaml, ".sh": _bash, ".bash": _bash}.get(suffix)


def _by_tree(grammar: Grammar, text: str) -> list[Mistake]:
    pending, found = [syntax.parse(text, grammar).tree.root_node], []
    lines = text.split("\n")
    while pending:
        node = pending.pop()
        faulty = [child for child in node.children if child.has_error]
        pending += faulty
        first, last = node.start_point[0], node.end_point[0]
        if node.has_error and not faulty:
            message = f"missing {node.type}" if node.is_missing else "cannot be parsed from here"
            nearby = "\n".join(lines[first : min(last, first + 2) + 1])
            if not re.search(_GRAMMAR_GAPS.get(grammar.family, "(?!)"), nearby):
                found.append(Mistake(first + 1, message, is_certain=False))
    return found


def _c(is_c: bool, text: str) -> list[Mistake]:
    """The grammars take much sound code for errors, since they cannot expand its macros."""
    unpaired = c_pairs.first_unpaired(text)
    return [unpaired] if unpaired else c_semicolons.missing(text, is_c)


def _python(grammar: Grammar, text: str) -> list[Mistake]:
    if len(text) > _MAX_UNBROKEN_CHARACTERS:
        return _by_tree(grammar, text)
    warnings.filterwarnings("ignore", module=_FILE_NAME)  # as of an odd escape
    try:
        ast.parse(text, _FILE_NAME)
    except SyntaxError as error:
        if not re.search(_NEWER_PYTHON, error.text or "") or isinstance(error, IndentationError):
            return [Mistake(error.lineno or 1, error.msg)]
        return _by_tree(grammar, text)
    except ValueError as error:
        return [Mistake(1, str(error))]
    return []


def _json(text: str) -> list[Mistake]:
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        return [Mistake(error.lineno, error.msg)]
    return []


def _loose_json(text: str) -> list[Mistake]:
    try:
        if len(text) <= _MAX_UNBROKEN_CHARACTERS and _json(text):
            jsonc.parse(text, _FILE_NAME)
    except UsageError as error:
        return [_placed(str(error).partition(": ")[2].rstrip("."), str(error))]
    return []


def _toml(text: str) -> list[Mistake]:
    import tomllib

    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        return [_placed(str(error).partition(" (at ")[0], str(error))]
    return []


def _yaml(text: str) -> list[Mistake]:
    import yaml

    if re.search(r"(?<!\$)\{[{%]|<%", text) or len(text) > _MAX_UNBROKEN_CHARACTERS:
        return []  # a template is YAML only once it has been filled in
    try:
        list(yaml.parse(text, yaml.SafeLoader))
    except yaml.MarkedYAMLError as error:
        return [
            Mistake(error.problem_mark.line + 1 if error.problem_mark else 1, error.problem or "")
        ]
    except yaml.YAMLError as error:
        return [Mistake(1, one_line(str(error)))]
    return []


def _bash(text: str) -> list[Mistake]:
    if re.match(r"#!(?!.*\b(ba|da)?sh\b)", text):
        return []  # it is for another shell
    done = subprocess.run(
        [programs.bash(), "--norc", "-O", "extglob", "-n"],
        input=text.encode(),
        capture_output=True,
        env={"LC_ALL": "C"},
        timeout=_BASH_SECONDS,
    )
    first = done.stderr.decode("utf-8", "replace").partition("\n")[0]
    return [_placed(re.sub(r".*?line \d+: ", "", first, count=1), first)] if done.returncode else []


def _placed(message: str, complaint: str) -> Mistake:
    """Without a line's number, it is about the end of the file."""
    found = re.search(r"line (\d+)", complaint)
    return Mistake(int(found[1]) if found else 2**31, one_line(message))
