"""Parse one file, and find its definitions and mentions. Only worker processes import this.

The files in queries/ use these captures:

@define.KIND  a definition, with its @name or C @declarator. It may have a @container, and a
              @head or @body that tells where its signature ends.
@word         a mention of a name
@member       a mention that follows a dot
@call         a mention that is called
@import       a mention that brings the name into the file
@local        a function's own variable, whose other mentions are no references
@global       a name that is assigned in a function, and is not its own
@skip         a word that refers to nothing
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib import import_module

import msgspec
import tree_sitter
from tree_sitter import Node

from ketch.features.code import definitions, languages
from ketch.features.code.definitions import Found, Placed, Text
from ketch.features.code.facts import (
    CALLABLE_KINDS,
    TOP_LEVEL,
    UNKNOWN_RECEIVER,
    FileFacts,
    Mention,
    Role,
)
from ketch.features.code.fixed_form import to_free_form
from ketch.features.code.languages import Language
from ketch.features.code.sources import UnusableError

# By capture: where each of its nodes starts and ends.
Spans = defaultdict[str, dict[int, int]]
_MINIFIED_BYTES = 20_000
_MINIFIED_LINE_BYTES = 1000
_DEFINE = "define."
_DOTS = (b".", b"->", b"::", b"%", b"?.", b"!.")
_SELVES = ("self", "this")
# The grammar takes `class API Name {` for a function.
_EXPORT_MACRO = re.compile(
    r"\b(class|struct) +[A-Z_][A-Z\d_]+(?= +(?!final\b)\w+(?: final)?\s*[:{])"
)
_CPP_ONLY = re.compile(r"^\s*(?:class\s+\w|namespace\b|template\s*<)|\bstd::", re.MULTILINE)


def extract(path: str, source: str) -> FileFacts:
    suffix = languages.suffix_of(path)
    language = languages.BY_SUFFIX[suffix]
    if path.endswith((".C", ".H")) or (suffix == "h" and _CPP_ONLY.search(source)):
        language = languages.CPP
    lines = source.count("\n") + (source[-1:] not in ("", "\n"))
    if len(source) > max(_MINIFIED_BYTES, lines * _MINIFIED_LINE_BYTES):
        raise UnusableError("it is minified")
    if suffix in languages.FIXED_FORM_SUFFIXES:
        source = to_free_form(source)
    elif language is languages.CPP:
        source = _EXPORT_MACRO.sub(r"\1", source)
    # Some grammars need the last line to end.
    text = Text(source.encode("utf-8", "replace").removesuffix(b"\n") + b"\n")
    found, spans = _matches(text, language)
    placed, variables = definitions.place(found, text, language.family)
    spans["local"] |= _spans_of(variables)
    kept = {each.start for each in placed}
    spans["skip"] |= _spans_of(_own_names(found, kept, spans))
    mentions = _Mentions(text, spans, placed, language.family).by_name()
    return FileFacts(
        language=language.name,
        family=language.family,
        lines=lines,
        definitions=[each.definition for each in placed],
        mentions={name: msgspec.msgpack.encode(each) for name, each in mentions.items()},
    )


@cache
def _compiled(language: Language) -> tuple[tree_sitter.Parser, tree_sitter.Query]:
    grammar = tree_sitter.Language(getattr(import_module(language.module), language.entry)())
    files = [languages.QUERIES / f"{name}.scm" for name in language.queries]
    patterns = "\n".join(file.read_text(encoding="utf-8") for file in files)
    return tree_sitter.Parser(grammar), tree_sitter.Query(grammar, patterns)


def _matches(text: Text, language: Language) -> tuple[list[Found], Spans]:
    parser, query = _compiled(language)
    tree = parser.parse(text.data)
    found: list[Found] = []
    spans: Spans = defaultdict(dict)
    for pattern, captures in tree_sitter.QueryCursor(query).matches(tree.root_node):
        for capture, nodes in captures.items():
            if not capture.startswith(_DEFINE):
                start, end = nodes[0].byte_range
                spans[capture][start] = end
            elif each := definitions.found_in(capture[len(_DEFINE) :], captures, pattern, text):
                found.append(each)
    return found, spans


def _spans_of(nodes: list[Node]) -> dict[int, int]:
    return dict(node.byte_range for node in nodes)


def _own_names(found: list[Found], kept: set[int], spans: Spans) -> list[Node]:
    """The words that name a definition. Of `Box::get`, that is only `get`."""
    names = []
    for each in found:
        if each.start in kept and each.kind != "impl":
            node = each.name_node
            while inner := node.child_by_field_name("name"):
                node = inner
            if node.start_byte not in spans["import"]:
                names.append(node)
    return names


class _Mentions:
    def __init__(self, text: Text, spans: Spans, placed: list[Placed], family: str) -> None:
        self._text = text
        self._spans = spans
        self._placed = placed
        self._family = family
        self._locals = self._locals_by_owner()

    def by_name(self) -> dict[str, list[Mention]]:
        spans, text = self._spans, self._text
        members, calls, imports = spans["member"], spans["call"], spans["import"]
        skipped = spans["skip"]
        found: dict[str, list[Mention]] = defaultdict(list)
        previous, previous_end = UNKNOWN_RECEIVER, 0
        for start, end, name, owner in self._words(spans["word"] | members | calls | imports):
            receiver = ""
            if start in members:
                follows = text.data[previous_end:start].strip() in _DOTS
                receiver = previous if follows else UNKNOWN_RECEIVER
            previous, previous_end = name, end
            role = Role.CALL if start in calls else Role.IMPORT if start in imports else Role.USE
            is_variable = not (role or receiver) and (
                name in self._locals[owner] or name in _SELVES
            )
            if name and not is_variable and start not in skipped:
                found[name].append(Mention(text.line_at(start), owner, role, receiver))
        return found

    def _words(self, spans: dict[int, int]) -> Iterator[tuple[int, int, str, int]]:
        """Each span in the order of the text, with its name and the definition that holds it."""
        waiting = self._placed[::-1]
        around: list[Placed] = []
        for start, end in sorted(spans.items()):
            while waiting and waiting[-1].start <= start:
                around.append(waiting.pop())
            while around and around[-1].end <= start:
                around.pop()
            name = languages.key_of(self._text.between(start, end), self._family)
            yield start, end, name, around[-1].definition.number if around else TOP_LEVEL

    def _locals_by_owner(self) -> defaultdict[int, set[str]]:
        names: defaultdict[int, set[str]] = defaultdict(set)
        for _, _, name, owner in self._words(self._spans["local"]):
            if owner != TOP_LEVEL and self._placed[owner].definition.kind in CALLABLE_KINDS:
                names[owner].add(name)
        for each in self._placed:  # an inner function sees the variables of the outer
            names[each.definition.number] |= names[each.definition.parent]
        for _, _, name, owner in self._words(self._spans["global"]):
            names[owner].discard(name)
        return names
