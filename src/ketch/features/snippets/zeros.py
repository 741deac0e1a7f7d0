"""The zero values of a function's return types, leaving out its error."""

import re

from tree_sitter import Node

from ketch.engine.syntax import COMMENTS, Source
from ketch.features.snippets import calls

_MAX_ALIASES = 10
_GO_NILS = {"pointer_type", "slice_type", "map_type", "channel_type", "function_type"}
# Each is a pattern for the whole of a type's name, and its zero.
_GO = {
    r"u?int(8|16|32|64)?|uintptr|byte|rune|float(32|64)|complex(64|128)|time\.Duration": "0",
    r"string": '""',
    r"bool": "false",
    r"error|any|context\.Context|io\.(Read|Write|Close)\w*er|http\.Handler": "nil",
    r"time\.Time": "time.Time{}",
}
_PYTHON = {
    r"int": "0",
    r"float": "0.0",
    r"str": '""',
    r"bytes": 'b""',
    r"bool": "False",
    r"([lL]ist|Sequence|Iterable)(\[.*\])?": "[]",
    r"([dD]ict|Mapping)(\[.*\])?": "{}",
    r"[sS]et(\[.*\])?": "set()",
    r"[tT]uple(\[.*\.\.\.\])?": "()",
}
_SCRIPT = {
    r".*\| *null|null *\|.*": "null",
    r".*\| *undefined": "undefined",
    r"number": "0",
    r"bigint": "0n",
    r"string": '""',
    r"boolean": "false",
    r".*\[\]|(Readonly)?Array<.*>": "[]",
}
_RUST = {
    r"|\(\)": "()",
    r"[iu](8|16|32|64|128|size)": "0",
    r"f32|f64": "0.0",
    r"bool": "false",
    r"&('\w+ )?str": '""',
    r"String": "String::new()",
    r"Option<.*>": "None",
    r"Vec<.*>": "Vec::new()",
}


def return_type(source: Source, function: Node) -> str:
    field = "result" if source.grammar.family == "go" else "return_type"
    return source.field(function, field).removeprefix(":").strip()


def return_zeros(source: Source, function: Node) -> str:
    written = return_type(source, function)
    match source.grammar.family:
        case "go":
            return _go_zeros(source, function)
        case "python":
            return _python_zeros(written.strip("\"'"))
        case "script":
            return _look_up(_SCRIPT, _unwrapped("Promise", written)) or "undefined"
        case _:
            return _look_up(_RUST, _unwrapped(r"(?:\w+::)*Result", written)) or "Default::default()"


def _look_up(table: dict[str, str], written: str) -> str | None:
    found = (zero for pattern, zero in table.items() if re.fullmatch(pattern, written, re.DOTALL))
    return next(found, None)


def _unwrapped(wrapper: str, written: str) -> str:
    found = re.fullmatch(rf"{wrapper}<(.+)>", written, re.DOTALL)
    inner = calls.split(found[1], "rust", has_generics=True) if found else []
    return inner[0] if inner else written


def _python_zeros(written: str) -> str:
    found = re.fullmatch(r"[tT]uple\[(.+)\]", written, re.DOTALL)
    members = calls.split(found[1], "python") if found else []
    if len(members) < 2 or "..." in members:
        members = [written]
    return ", ".join(_look_up(_PYTHON, member) or "None" for member in members)


def _go_zeros(source: Source, function: Node) -> str:
    result = function.child_by_field_name("result")
    types = [] if result is None else [result]
    if result is not None and result.type == "parameter_list":
        types = []
        for each in result.named_children:
            if each.type not in COMMENTS and (kind := each.child_by_field_name("type")):
                types += [kind] * max(len(each.children_by_field_name("name")), 1)
    if types and source.text(types[-1]) == "error":
        types.pop()
    return ", ".join(_go_zero(source, kind) for kind in types)


def _go_zero(source: Source, kind: Node) -> str:
    written = source.text(kind)
    for _ in range(_MAX_ALIASES):
        if kind.type in _GO_NILS or kind.type == "interface_type":
            return "nil"
        if kind.type in ("struct_type", "array_type"):
            return written + "{}"
        name = source.text(kind)
        if zero := _look_up(_GO, name):
            return written + "{}" if zero.endswith("{}") else zero
        underlying = _go_declared(source, name.partition("[")[0])
        if underlying is None:
            break
        kind = underlying
    return f"*new({written})"  # right for any type, such as one from another file


def _go_declared(source: Source, name: str) -> Node | None:
    for declaration in source.tree.root_node.named_children:
        if declaration.type == "type_declaration":
            for spec in declaration.named_children:
                if source.field(spec, "name") == name:
                    return spec.child_by_field_name("type")
    return None
