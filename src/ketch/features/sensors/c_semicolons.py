"""Find the statements of C and C++ that lack their semicolon, where no macro can explain it."""

import re
from typing import TYPE_CHECKING

from ketch.engine import syntax
from ketch.engine.syntax import Grammar
from ketch.features.sensors.mistakes import Mistake

if TYPE_CHECKING:
    from tree_sitter import Node

_C = Grammar("other", "tree_sitter_c", frozenset())
_CPP = Grammar("other", "tree_sitter_cpp", frozenset())
# A macro may stand for a whole statement, or go on with one. Most are named so.
_MACRO = r"(?:_|[A-Z][A-Za-z\d]*_|[A-Z][A-Z\d]+\b)"
# Nor does a statement follow a loop that a macro makes, such as `for_each(a, b)`, at equal depth.
_NEXT_STATEMENT = re.compile(rf"\}}|(?!{_MACRO})[A-Za-z]")
_BLOCKS = ("compound_statement", "case_statement", "if_statement", "else_clause")
_COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/")
_LOOKED_AHEAD_BYTES = 2000


def missing(text: str, is_c: bool) -> list[Mistake]:
    source = syntax.parse(text, _C if is_c else _CPP)
    pending, found = [source.tree.root_node], []
    while pending:
        node = pending.pop()
        faulty = [child for child in node.children if child.has_error]
        pending += faulty
        if len(faulty) == 1 and faulty[0].is_missing and faulty[0].type == ";":
            found += _if_plain(node, source)
    return found


def _if_plain(statement: "Node", source: syntax.Source) -> list[Mistake]:
    if statement.parent is None or statement.parent.type not in _BLOCKS:
        return []
    start, end = statement.byte_range
    code = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), source.text(statement))
    is_signature = statement.type == "declaration" and "=" not in code and "(" in code
    if is_signature or re.match(rf'{_MACRO}|"', code):
        return []
    ahead = source.data[end : end + _LOOKED_AHEAD_BYTES].decode("utf-8", "replace")
    rest_of_line, *later = _COMMENT.sub("", ahead).split("\n")
    following = next((line for line in later if line.strip()), "")
    if rest_of_line.strip() or not _NEXT_STATEMENT.match(following.lstrip()):
        return []
    first_line = source.data[source.data.rfind(b"\n", 0, start) + 1 : start + 1]
    if _depth(following) > _depth(first_line.decode("utf-8", "replace")):
        return []
    last_line = statement.start_point[0] + code.rstrip().count("\n") + 1
    return [Mistake(last_line, "missing ;", is_certain=False)]


def _depth(line: str) -> int:
    return len(syntax.indent_of(line).expandtabs())
