"""Expand the calls in a piece of text, given the file that it will be part of."""

import re
from collections.abc import Mapping

import msgspec

from ketch.config.settings import Snippet
from ketch.engine import lines, syntax
from ketch.errors import ToolError
from ketch.features.snippets import calls, library, template
from ketch.features.snippets.calls import Call
from ketch.features.snippets.scope import FUNCTION_VARIABLES, Scopes
from ketch.text import counted, did_you_mean


class Site(msgspec.Struct, frozen=True):
    """Where new text goes."""

    grammar: syntax.Grammar | None
    before: str = ""
    after: str = ""
    # The file's lines until now, stripped.
    old_lines: frozenset[str] = frozenset()
    # Why what lies around the text is unknown, if it is.
    doubt: str = ""


class Expansion(msgspec.Struct, frozen=True):
    text: str
    # Each call that was expanded, for the model.
    used: tuple[str, ...] = ()


def expand(text: str, site: Site, snippets: Mapping[str, Snippet]) -> Expansion:
    try:
        return _Expander(text, site, snippets).run()
    except syntax.TooComplexError as error:
        raise ToolError(f"Snippets cannot be used in this file: {error}.") from error


class _Expander:
    def __init__(self, text: str, site: Site, snippets: Mapping[str, Snippet]) -> None:
        self._site = site
        self._snippets = snippets
        self._family = site.grammar.family if site.grammar else None
        self._whole = site.before + text + site.after
        shift = len(site.before)
        self._calls = [
            msgspec.structs.replace(call, start=call.start + shift, end=call.end + shift)
            for call in calls.find(text, snippets, self._family)
        ]
        self._scopes = Scopes(self._whole, self._calls, site.grammar) if site.grammar else None
        self._unit = syntax.indent_unit(self._whole, "") if site.grammar else ""

    def run(self) -> Expansion:
        pieces, used, at = [], [], len(self._site.before)
        for call in filter(self._is_meant, self._calls):
            try:
                code, label = self._expand(call)
            except ToolError as error:
                line = lines.number_at(self._whole[len(self._site.before) :], self._within(call))
                raise ToolError(f"~{call.name} on line {line} of your text: {error}.") from error
            pieces += [self._whole[at : call.start], code]
            used.append(label)
            at = call.end
        pieces.append(self._whole[at : len(self._whole) - len(self._site.after)])
        return Expansion("".join(pieces), tuple(used))

    def _within(self, call: Call) -> int:
        return call.start - len(self._site.before)

    def _line(self, call: Call) -> str:
        start = max(self._whole.rfind(ending, 0, call.start) for ending in "\r\n") + 1
        end = re.compile(r"[\r\n]").search(self._whole, call.start)
        return self._whole[start : end.start() if end else None]

    def _is_meant(self, call: Call) -> bool:
        """What the file already says is its own text, such as the bitwise not in `~mask(x)`."""
        if self._line(call).strip() in self._site.old_lines:
            return False
        return self._scopes is None or not self._scopes.is_prose(call)

    def _expand(self, call: Call) -> tuple[str, str]:
        if call.problem:
            raise ToolError(call.problem)
        snippet = self._snippets[call.name]
        values = self._arguments(call, snippet)
        given = set(values)

        def value_of(name: str) -> str:
            if name not in values:
                values[name] = self._variable(call, name, snippet)
            return values[name]

        layout = template.Layout(syntax.indent_of(self._line(call)), self._unit or None)
        code = template.render(snippet.template, value_of, layout, self._family)
        if self._whole.startswith(";", call.end):
            code = code.removesuffix(";")
        if "\r\n" in self._whole[len(self._site.before) : len(self._whole) - len(self._site.after)]:
            code = re.sub(r"\r?\n", "\r\n", code)
        is_named = "result" in values and "result" not in given
        return code, f"~{call.name}" + (f" as {values['result']}" if is_named else "")

    def _arguments(self, call: Call, snippet: Snippet) -> dict[str, str]:
        """Angle brackets count only if there would be too many arguments, as < also compares."""
        counts = []
        for has_generics in (False, True):
            arguments = calls.split(call.inside, self._family, has_generics)
            counts.append(len(arguments))
            values = {}
            is_one_over = len(arguments) == len(snippet.params) + 1
            if is_one_over and (named := re.fullmatch(r"result *=(?!=) *(.+)", arguments[-1])):
                values["result"] = named[1]
                arguments.pop()
            if len(arguments) == len(snippet.params):
                return values | dict(zip(snippet.params, arguments, strict=True))
        given = counted(counts[0], "argument")
        raise ToolError(f"it is {library.signature(snippet)}, and was given {given}")

    def _variable(self, call: Call, name: str, snippet: Snippet) -> str:
        if name == "result":
            return self._scopes.claim_result(call) if self._scopes else name
        if name not in FUNCTION_VARIABLES:
            hint = did_you_mean(name, [*snippet.params, *FUNCTION_VARIABLES, "result"])
            remark = f" ({hint.strip()})" if hint else ""
            raise ToolError(f"its template uses .{name}, which is not among its params{remark}")
        if self._scopes is None:
            raise ToolError(f"{name} is known only in Go, Python, TypeScript, JavaScript and Rust")
        value = self._scopes.function_variable(call, name)
        if value is None:
            reason = self._site.doubt or "no function was found around it"
            raise ToolError(f"it needs {name}, and {reason}")
        return value
