"""Sort a source file's lines by its syntax tree: comments, signatures and definitions."""

import re
from bisect import bisect_right

import msgspec
from tree_sitter import Node

from ketch.engine import syntax

# Definitions that hold others. Of these and their members, the heads are signatures.
_CONTAINERS = {
    *("class_definition", "class_declaration", "abstract_class_declaration", "class"),
    *("impl_item", "trait_item", "mod_item", "foreign_mod_item", "internal_module", "module"),
}
# Definitions that are all signature.
_DECLARATIONS = {
    *("type_spec", "type_alias", "struct_item", "enum_item", "union_item", "type_item"),
    *("interface_declaration", "type_alias_declaration", "enum_declaration"),
    *("function_signature", "function_signature_item", "abstract_method_signature"),
}
_KEPT_WHOLE = {
    *("import_statement", "import_from_statement", "import_declaration", "use_declaration"),
    *("decorator", "export_clause"),
}
_GROUP_MEMBERS = {"const_spec", "var_spec"}
# Where a function without a name of its own gets one.
_NAMERS = {
    *("variable_declarator", "pair", "assignment_expression", "export_statement"),
    *("field_definition", "public_field_definition"),
}
# They look like comments, and change what the program does.
_DIRECTIVES = (b"#!", b"//go:", b"/// <reference")


class Definition(msgspec.Struct, frozen=True):
    line: int
    # How many definitions it lies in.
    depth: int


class Structure(msgspec.Struct):
    """Lines count from 1."""

    # What is left of each line that holds a comment.
    uncommented: dict[int, str] = {}
    signature_lines: set[int] = set()
    definitions: list[Definition] = []


def structure_of(source: syntax.Source) -> Structure:
    return _Survey(source).run()


class _Survey:
    def __init__(self, source: syntax.Source) -> None:
        self._source = source
        self._starts = [0, *(found.end() for found in re.finditer(b"\n", source.data))]
        self._found = Structure()
        self._comments: list[Node] = []
        self._open_definitions: list[int] = []
        self._code_ends_at = 0

    def run(self) -> Structure:
        root = self._source.tree.root_node
        self._keep_members(root)
        for node, parent in syntax.walk(root):
            self._visit(node, parent)
        self._strip_comments()
        return self._found

    def _visit(self, node: Node, parent: Node) -> None:
        kind = node.type
        if kind in syntax.COMMENTS:
            if not self._source.data.startswith(_DIRECTIVES, node.start_byte):
                self._comments.append(node)
        elif kind in self._source.grammar.functions:
            self._code_ends_at = max(self._code_ends_at, node.end_byte)
            if node.child_by_field_name("name") or parent.type in _NAMERS:
                self._define(node)
        elif kind in _CONTAINERS:
            self._define(node)
            if body := node.child_by_field_name("body"):
                self._keep_members(body)
        elif kind in _DECLARATIONS:
            self._define(node)
            self._keep(node.start_byte, node.end_byte)
        elif node.start_byte >= self._code_ends_at:
            self._visit_outside_functions(node)

    def _visit_outside_functions(self, node: Node) -> None:
        if node.type in _KEPT_WHOLE:
            self._keep(node.start_byte, node.end_byte)
        elif node.type in _GROUP_MEMBERS:
            self._keep(node.start_byte, node.start_byte + 1)

    def _define(self, node: Node) -> None:
        self._keep(node.start_byte, self._head_end(node))
        ends = self._open_definitions
        while ends and ends[-1] <= node.start_byte:
            ends.pop()
        line = self._line((node.child_by_field_name("name") or node).start_byte)
        definitions = self._found.definitions
        if not definitions or definitions[-1].line != line:
            definitions.append(Definition(line, len(ends)))
        ends.append(node.end_byte)

    def _head_end(self, node: Node) -> int:
        """Where the last token before the body ends."""
        body = node.child_by_field_name("body")
        if body is None:
            return node.end_byte
        head = [child for child in node.children if child.end_byte <= body.start_byte]
        ends = [child.end_byte for child in head if child.type not in syntax.COMMENTS]
        return max(ends, default=body.start_byte)

    def _keep_members(self, body: Node) -> None:
        """The first line of each constant, field or other statement."""
        for member in body.named_children:
            if member.type not in syntax.COMMENTS and not _is_docstring(member):
                self._keep(member.start_byte, member.start_byte + 1)

    def _keep(self, start: int, end: int) -> None:
        self._found.signature_lines.update(range(self._line(start), self._line(end - 1) + 1))

    def _line(self, offset: int) -> int:
        return bisect_right(self._starts, offset)

    def _strip_comments(self) -> None:
        data = self._source.data
        pieces, at = [], 0
        touched: set[int] = set()
        for comment in self._comments:
            start, end = comment.start_byte, comment.end_byte
            touched.update(range(self._line(start), self._line(end - 1) + 1))
            # Without a space, the words on each side of a comment would run together.
            pieces += [data[at:start], b"\n" * data.count(b"\n", start, end) or b" "]
            at = end
        stripped = b"".join([*pieces, data[at:]]).decode().split("\n")
        self._found.uncommented = {line: stripped[line - 1].rstrip() for line in touched}


def _is_docstring(node: Node) -> bool:
    if node.type == "expression_statement" and node.named_child_count == 1:
        node = node.named_children[0]
    return node.type == "string"
