"""What the syntax tree says about the place of each call."""

from collections import defaultdict
from itertools import count, pairwise

from tree_sitter import Node

from ketch.engine import syntax
from ketch.errors import ToolError
from ketch.features.snippets import zeros
from ketch.features.snippets.calls import Call

FUNCTION_VARIABLES = ("FuncName", "ReturnType", "ReturnZeros")
_PROSE = syntax.COMMENTS | {
    *("string", "template_string", "regex", "jsx_text", "string_literal"),
    *("interpreted_string_literal", "raw_string_literal"),
}
_CODE_IN_PROSE = {"interpolation", "template_substitution"}
_VARIABLES = {"identifier", "shorthand_property_identifier_pattern"}
# The field that names a function which is assigned to something.
_NAME_FIELDS = {
    **dict.fromkeys(("variable_declarator", "public_field_definition"), "name"),
    "field_definition": "property",
    "assignment_expression": "left",
    "pair": "key",
}


class Scopes:
    """A file's tree, with something that parses in the place of each call."""

    def __init__(self, text: str, calls: list[Call], grammar: syntax.Grammar) -> None:
        # In Rust, only a macro can be an item, a statement and an expression alike.
        stand_in = "x!{}" if grammar.family == "rust" else "x"
        pieces, at, size = [], 0, 0
        self._offsets: dict[Call, int] = {}
        for call in calls:
            pieces += [text[at : call.start], stand_in]
            self._offsets[call] = size + len(syntax.encoded(pieces[-2]))
            at, size = call.end, self._offsets[call] + len(stand_in)
        self._source = syntax.parse("".join([*pieces, text[at:]]), grammar)
        self._results: dict[int, set[str]] = defaultdict(set)

    def is_prose(self, call: Call) -> bool:
        """Whether it lies in a comment or a string."""
        kinds = (node.type for node in self._path(call))
        return next((kind for kind in kinds if kind in _PROSE | _CODE_IN_PROSE), "") in _PROSE

    def function_variable(self, call: Call, name: str) -> str | None:
        """None outside a function."""
        functions = self._functions(call)
        if not functions:
            return None
        if name == "FuncName":
            return self._function_name(call)
        resolve = zeros.return_type if name == "ReturnType" else zeros.return_zeros
        return resolve(self._source, functions[0])

    def claim_result(self, call: Call) -> str:
        """A name that the function has not used so far, so that declaring it hides nothing."""
        functions = self._functions(call)
        scope = functions[0] if functions else self._source.tree.root_node
        claimed = self._results[scope.id]
        used = set(claimed)
        other_function_ends = 0
        for node, _parent in syntax.walk(scope):
            if node.start_byte >= self._offsets[call]:
                break
            if node.type in self._source.grammar.functions:
                other_function_ends = max(other_function_ends, node.end_byte)
            elif node.type in _VARIABLES and node.start_byte >= other_function_ends:
                used.add(self._source.text(node))
        name = "result"
        numbers = count(2)
        while name in used:
            name = f"result{next(numbers)}"
        claimed.add(name)
        return name

    def _path(self, call: Call) -> list[Node]:
        return self._source.path_to(self._offsets[call])

    def _functions(self, call: Call) -> list[Node]:
        return [node for node in self._path(call) if node.type in self._source.grammar.functions]

    def _function_name(self, call: Call) -> str:
        """A closure without a name goes by that of the function around it."""
        path = self._path(call)
        for node, parent in pairwise(path):
            if node.type in self._source.grammar.functions:
                name = self._source.field(node, "name")
                if not name and parent.type in _NAME_FIELDS:
                    name = self._source.field(parent, _NAME_FIELDS[parent.type])
                if name:
                    return name
        raise ToolError("it needs FuncName, and the function around it has no name")
