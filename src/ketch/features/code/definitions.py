"""Turn a query's matches into a file's definitions."""

import re
from bisect import bisect_left

import msgspec
from tree_sitter import Node

from ketch.engine.shortening import shortened
from ketch.features.code.facts import (
    CALLABLE_KINDS,
    TOP_LEVEL,
    TYPE_KINDS,
    VALUE_KINDS,
    Definition,
    Reach,
)
from ketch.features.code.sources import UnusableError

Captures = dict[str, list[Node]]
_MAX_NESTING = 100
_SIGNATURE_WIDTH = 140
_MAX_NAME_BYTES = 500
# What comes before a definition and belongs to it.
_WRAPPERS = ("decorated_definition", "template_declaration")
_CONSTRUCTORS = {"python": ("__init__", "__new__", "__post_init__"), "script": ("constructor",)}
_EXPORTS = re.compile(r"^(module\.)?exports$|^(this|window|globalThis)$|\.prototype$")
_TYPE_ARGUMENTS = re.compile(r"<[^<>]*>|\[[^\[\]]*\]")
_TYPE_PREFIX = re.compile(r"^(?:[&*(\s]|'\w+|(?:mut|dyn|const)\s)+")


class Text:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self._line_ends = [found.start() for found in re.finditer(b"\n", data)]

    def between(self, start: int, end: int) -> str:
        return self.data[start:end].decode("utf-8", "replace")

    def of(self, node: Node) -> str:
        return self.between(node.start_byte, node.end_byte)

    def line_at(self, offset: int) -> int:
        return bisect_left(self._line_ends, offset) + 1


class Found(msgspec.Struct):
    """A definition before its place is known."""

    kind: str
    name_node: Node
    start: int
    end: int
    signature_end: int
    # A container that is written beside the name, as Go's receiver is.
    qualifier: str
    # Of two patterns that match one name, the earlier in the query file wins.
    pattern: int


class Placed(msgspec.Struct):
    start: int
    end: int
    definition: Definition


def found_in(kind: str, captures: Captures, pattern: int, text: Text) -> Found | None:
    node = captures[f"define.{kind}"][0]
    if "declarator" in captures:
        name, is_function = _declared(captures["declarator"][0])
        kind = "declaration" if is_function and kind == "variable" else kind
    else:
        name = captures["name"][0]
    if not 0 < name.end_byte - name.start_byte <= _MAX_NAME_BYTES:
        return None
    outer = node.parent if kind not in VALUE_KINDS else None
    start = (outer if outer and outer.type in _WRAPPERS else node).start_byte
    qualifier = text.of(captures["container"][0]) if "container" in captures else ""
    if len(qualifier) > _MAX_NAME_BYTES:
        qualifier = ""
    signature_end = _signature_end(kind, node, captures)
    return Found(kind, name, start, node.end_byte, signature_end, qualifier, pattern)


def _declared(declarator: Node) -> tuple[Node, bool]:
    """The name inside a C declarator, and whether it names a function, not a pointer to one."""
    is_function = False
    while declarator.type.endswith("_declarator") and declarator.named_child_count:
        if declarator.type != "parenthesized_declarator":
            is_function = declarator.type == "function_declarator"
        inner = declarator.child_by_field_name("declarator")
        declarator = inner or declarator.named_children[-1]
    return declarator, is_function


def _signature_end(kind: str, node: Node, captures: Captures) -> int:
    if "head" in captures:
        return captures["head"][0].end_byte
    body = captures["body"][0] if "body" in captures else node.child_by_field_name("body")
    if body is not None:
        comments = (child for child in node.children if child.type == "comment")
        trailing = [each.start_byte for each in comments if each.end_byte <= body.start_byte]
        return min([body.start_byte, *trailing])
    return node.end_byte if kind == "declaration" else 0


def place(all_found: list[Found], text: Text, family: str) -> tuple[list[Placed], list[Node]]:
    """The definitions in the order of the text, and the names of functions' own variables."""
    by_name: dict[int, Found] = {}
    for found in sorted(all_found, key=lambda each: each.pattern):
        by_name.setdefault(found.name_node.start_byte, found)
    placed: list[Placed] = []
    variables: list[Node] = []
    assigned: set[tuple[int, str]] = set()
    around: list[Placed] = []
    for found in sorted(by_name.values(), key=lambda each: (each.start, -each.end)):
        while around and not _holds(around[-1], found):
            around.pop()
        if len(around) > _MAX_NESTING:
            raise UnusableError(f"its definitions nest more than {_MAX_NESTING} levels deep")
        parent = around[-1].definition if around else None
        definition = _definition(len(placed), found, parent, text, family)
        # C++ cannot tell `File log(path);` in a function from a declaration.
        if definition.reach == Reach.LOCAL and found.kind in (*VALUE_KINDS, "declaration"):
            variables.append(found.name_node)
            continue
        if found.kind == "variable":
            if (definition.parent, definition.name) in assigned:
                continue
            assigned.add((definition.parent, definition.name))
        placed.append(Placed(found.start, found.end, definition))
        around.append(placed[-1])
    return placed, variables


def _holds(outer: Placed, found: Found) -> bool:
    """Names that one statement declares do not hold each other."""
    if found.start >= outer.end:
        return False
    return outer.start != found.start or outer.definition.kind in TYPE_KINDS


def _definition(
    number: int, found: Found, parent: Definition | None, text: Text, family: str
) -> Definition:
    qualifier, name = _split(text.of(found.name_node))
    qualifier = qualifier or _plain_type(_EXPORTS.sub("", found.qualifier))
    kind, reach, outer = found.kind, Reach.GLOBAL, []
    if parent is not None and not (family == "c" and parent.kind in ("type", "variable")):
        outer = [parent.container, parent.name]
        if parent.kind in CALLABLE_KINDS:
            reach = Reach.LOCAL
        elif parent.kind in TYPE_KINDS:
            reach = Reach.MEMBER
    container = ".".join(part for part in (*outer, qualifier) if part)
    if kind == "method" or (qualifier and kind != "module" and kind not in TYPE_KINDS):
        reach = Reach.MEMBER
    if reach == Reach.MEMBER and kind in ("function", "method"):
        is_named_as_class = family == "c" and name == container.rpartition(".")[2]
        is_constructor = is_named_as_class or name in _CONSTRUCTORS.get(family, ())
        kind = "constructor" if is_constructor else "method"
    if family == "c" and kind == "constant" and reach == Reach.MEMBER:
        reach = Reach.GLOBAL  # an enum's names need no prefix
    return Definition(
        number,
        parent.number if parent else TOP_LEVEL,
        name,
        kind,
        container,
        reach,
        text.line_at(found.start),
        text.line_at(max(found.start, found.end - 1)),
        _signature(text.between(found.name_node.end_byte, found.signature_end)),
    )


def _split(written: str) -> tuple[str, str]:
    """`a::Box<T>::get` as its dotted container and its name."""
    operator = re.search(r"\boperator\b", written) if "operator" in written else None
    if operator is not None:
        name = " ".join(written[operator.start() :].split())
        return _plain_type(written[: operator.start()]).rstrip("."), name
    if written.isidentifier():
        return "", written
    container, _, name = _plain_type(written).rpartition(".")
    return container, name or " ".join(written.split())


def _plain_type(written: str) -> str:
    count = 1
    while count:
        written, count = _TYPE_ARGUMENTS.subn("", written)
    return "".join(_TYPE_PREFIX.sub("", written).replace("::", ".").split())


def _signature(written: str) -> str:
    if not written:
        return ""
    tight = re.sub(r"(?<=[(\[])\s+|,?\s+(?=[)\]])", "", " ".join(written.split()))
    signature = shortened(tight.rstrip(":;{ "), _SIGNATURE_WIDTH)
    return signature if signature[:1] in "(<[" else f" {signature}"
