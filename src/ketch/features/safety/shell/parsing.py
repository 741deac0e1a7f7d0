"""Get a command line's syntax tree, and say where the grammar reads it otherwise than bash."""

import re
import time
from functools import cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_CHUNK_BYTES = 256
# The grammar splits a word at a line continuation, where bash joins it, and it takes
# a line that starts with a backslash for more arguments.
_UNUSUAL_BREAK = re.compile(
    r"[^\s\\]\\\n\S|^[^#\n]*+#[^\n]*\\\n|\n[^\S\n]*+\\|[\r\x0b\x0c]", re.MULTILINE
)
# An escaped blank, a # that follows no separator, and a byte-order mark.
_PART_OF_A_WORD = re.compile(rb"\\[ \t]|(?<=[^\s;&|(`])#|\A\xef\xbb\xbf")
_HOLDS_TEXT = ("string", "heredoc_body")


class TooSlowError(Exception):
    pass


def require_time(deadline: float) -> None:
    """In this thread's processor time, so that a busy machine changes no verdict."""
    if time.thread_time() > deadline:
        raise TooSlowError


def parse(text: str, deadline: float) -> tuple[Node, list[str]]:
    """The tree, and the reasons not to rely on it."""
    doubts = []
    if _UNUSUAL_BREAK.search(text):
        doubts.append("it has an unusual line break")
        text = re.sub(r"\n([^\S\n]*+\\)", r"\n: ;\1", text.replace("\\\n", ""))
    data = text.encode("utf-8", "replace")
    root = _tree_in_time(data, deadline)
    while (mended := _with_skipped_text_quoted(data, root, deadline)) != data:
        doubts.append("it has a word that cannot be read with certainty")
        data, root = mended, _tree_in_time(mended, deadline)
    if root.has_error:
        doubts.append("the command does not parse as bash")
    return root, doubts


def _with_skipped_text_quoted(data: bytes, root: Node, deadline: float) -> bytes:
    """The grammar may take part of a word for a blank or a comment, and so hide what follows."""

    def quoted_if_skipped(found: re.Match[bytes]) -> bytes:
        require_time(deadline)
        node = root.descendant_for_byte_range(found.start(), found.start() + 1) or root
        if found[0] == b"#":
            is_skipped = node.type == "comment" and node.start_byte == found.start()
        else:
            is_skipped = node == root or (node.child_count > 0 and node.type not in _HOLDS_TEXT)
        return b"'" + found[0].removeprefix(b"\\") + b"'" if is_skipped else found[0]

    return _PART_OF_A_WORD.sub(quoted_if_skipped, data)


def _tree_in_time(data: bytes, deadline: float) -> Node:
    """The grammar takes quadratic time over some lines, such as a very long pipeline."""

    def read(offset: int, _point: object) -> bytes:
        return data[offset : offset + _CHUNK_BYTES] if time.thread_time() < deadline else b""

    if len(data) > _CHUNK_BYTES:
        _parser().parse(read)  # a trial, as the nodes of this tree would be slow to give their text
    require_time(deadline)
    return _parser().parse(data).root_node


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))
