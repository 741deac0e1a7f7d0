"""The shape of source files: syntax trees and indentation. Parsing blocks, so use a thread."""

import re
import time
from collections import Counter
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import pairwise
from pathlib import PurePath
from typing import TYPE_CHECKING, Literal

import msgspec

from ketch.engine import lines

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Tree

Family = Literal["go", "python", "rust", "script", "other"]
MAX_SOURCE_BYTES = 2_000_000
MAX_DEPTH = 1000
MAX_PARSE_SECONDS = 5.0
_CHUNK_BYTES = 4096
# Python's scanner keeps its open indents in a buffer of fixed size, and crashes when that is full.
_MAX_PYTHON_INDENTS = 200
# It goes on counting an indent after a backslash.
_PYTHON_INDENT = re.compile(rb"[\r\n\f]((?:[ \t]|\\\r?\n)++)")


class Grammar(msgspec.Struct, frozen=True):
    family: Family
    module: str
    # The types of node that have parameters and a body of code.
    functions: frozenset[str]
    entry: str = "language"


_SCRIPT_FUNCTIONS = frozenset(
    {
        *("function_declaration", "generator_function_declaration", "method_definition"),
        *("function_expression", "generator_function", "arrow_function"),
    }
)
_GO_FUNCTIONS = frozenset({"function_declaration", "method_declaration", "func_literal"})
_GO = Grammar("go", "tree_sitter_go", _GO_FUNCTIONS)
_PYTHON = Grammar("python", "tree_sitter_python", frozenset({"function_definition"}))
_RUST = Grammar("rust", "tree_sitter_rust", frozenset({"function_item", "closure_expression"}))
_JAVASCRIPT = Grammar("script", "tree_sitter_javascript", _SCRIPT_FUNCTIONS)
_TYPESCRIPT = Grammar("script", "tree_sitter_typescript", _SCRIPT_FUNCTIONS, "language_typescript")
_TSX = Grammar("script", "tree_sitter_typescript", _SCRIPT_FUNCTIONS, "language_tsx")
_BY_SUFFIX = {
    ".go": _GO,
    ".rs": _RUST,
    ".tsx": _TSX,
    **dict.fromkeys((".py", ".pyi", ".pyw"), _PYTHON),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), _JAVASCRIPT),
    **dict.fromkeys((".ts", ".mts", ".cts"), _TYPESCRIPT),
}
COMMENTS = frozenset({"comment", "line_comment", "block_comment"})


class TooComplexError(Exception):
    """The text is over a limit on size, nesting or time."""


class Source(msgspec.Struct, frozen=True):
    grammar: Grammar
    # UTF-8, which the nodes' offsets count in.
    data: bytes
    tree: "Tree"

    def text(self, node: "Node") -> str:
        return self.data[node.start_byte : node.end_byte].decode("utf-8", "replace")

    def field(self, node: "Node", name: str) -> str:
        child = node.child_by_field_name(name)
        return "" if child is None else self.text(child)

    def path_to(self, offset: int) -> list["Node"]:
        """The nodes that hold a byte, from the innermost out."""
        root = self.tree.root_node
        target = root.descendant_for_byte_range(offset, offset + 1) or root
        path = [root]
        while (child := path[-1].child_with_descendant(target)) and path[-1] != target:
            _require_depth(len(path))
            path.append(child)
        return path[::-1]


def grammar_of(path: PurePath) -> Grammar | None:
    return _BY_SUFFIX.get(path.suffix.lower())


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def indent_unit(text: str, default: str = "    ") -> str:
    """The most common step from one line's indentation to a deeper next line's."""
    indents = [indent_of(line) for line in lines.split(text[:200_000]) if line.strip()]
    steps = Counter(
        deeper[len(outer) :]
        for outer, deeper in pairwise(indents)
        if len(deeper) > len(outer) and deeper.startswith(outer)
    )
    steps.pop(" ", None)  # the stars of a block comment
    return steps.most_common(1)[0][0] if steps else default


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def parse(text: str, grammar: Grammar) -> Source:
    """Text with mistakes in it gives a tree too, whose root `has_error`."""
    from tree_sitter import Parser

    data = encoded(text)
    if len(data) > MAX_SOURCE_BYTES:
        raise TooComplexError("it is over 2 MB")
    if grammar is _PYTHON and len(set(_PYTHON_INDENT.findall(data))) > _MAX_PYTHON_INDENTS:
        raise TooComplexError("it is indented too deeply")
    parser = Parser(_language(grammar))
    deadline = time.monotonic() + MAX_PARSE_SECONDS

    def read(offset: int, _point: object) -> bytes:
        """The parser holds the interpreter's lock. Each call here lets the event loop run."""
        return data[offset : offset + _CHUNK_BYTES] if time.monotonic() < deadline else b""

    tree = parser.parse(read)
    if time.monotonic() >= deadline:
        raise TooComplexError("parsing it takes too long")
    return Source(grammar, data, tree)


def walk(top: "Node") -> Iterator[tuple["Node", "Node"]]:
    """Each named node below `top` with its parent, in the order of the text."""
    pending = [(child, top, 1) for child in reversed(top.named_children)]
    while pending:
        node, parent, depth = pending.pop()
        _require_depth(depth)
        yield node, parent
        pending += [(child, node, depth + 1) for child in reversed(node.named_children)]


def _require_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise TooComplexError(f"it nests more than {MAX_DEPTH} levels deep")


@cache
def _language(grammar: Grammar) -> "Language":
    from tree_sitter import Language

    return Language(getattr(import_module(grammar.module), grammar.entry)())
