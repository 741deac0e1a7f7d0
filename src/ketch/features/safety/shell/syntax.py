"""Walk a command line's syntax tree, and collect everything that it would run or open.

What is not understood is recorded as unknown, and its children are still searched for commands.
"""

import os
import re
import time
from pathlib import Path

import msgspec
from tree_sitter import Node

from ketch.features.safety.shell import commands, parsing, words
from ketch.features.safety.shell.model import Analysis, Part, Risk, Word
from ketch.features.safety.shell.words import Bindings, source
from ketch.text import one_line

MAX_BYTES = 1_000_000
# An unfinished pipeline takes the grammar quadratic memory, in one step that cannot be stopped.
MAX_PIPES = 3000
MAX_DEPTH = 100
MAX_SECONDS = 1.0
_MAX_DIRECTORIES = 16
_MAX_ROUNDS = 1000
_SEQUENCES = {"program", "compound_statement", "do_group"}
_BRANCHING = {"if_statement", "elif_clause", "else_clause", "case_statement", "case_item"}
_LOOPS = {"while_statement", "for_statement"}
_INERT = {"raw_string", "ansi_c_string", "comment", "variable_name", "file_descriptor"}
_TRANSPARENT = {
    *("word", "number", "string", "string_content", "concatenation", "command_name", "regex"),
    *("simple_expansion", "special_variable_name", "brace_expression", "extglob_pattern"),
    *("heredoc_content", "herestring_redirect", "test_operator"),
    *("unary_expression", "binary_expression", "parenthesized_expression"),
}
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_PLAIN_EXPANSION = re.compile(r"\s*\$\{#?(\w+|[@*?#])((:?[-+?]|##?|%%?|//?|\^\^?|,,?).*)?\}", re.S)
_HIDDEN_CODE = re.compile(r"`|\$[(\[]|\$\{|[<>]\(")
_STREAMS = re.compile(r"/dev/(null|stdin|stdout|stderr|fd/[0-2])")
_NAME_FILTERS = re.compile(r"(sort|uniq|head|tail)( -\w+| \d+)*|grep( -[viEF]+)* \S+")

Cwds = set[Path]


class Outcome(msgspec.Struct, frozen=True):
    """The directories that the shell may be in after a statement succeeds, and after it fails."""

    passed: Cwds
    failed: Cwds

    @property
    def either(self) -> Cwds:
        return self.passed | self.failed


def analyse(command: str, cwd: Path) -> Analysis:
    walker = _Walker(Analysis(), depth=0, deadline=time.thread_time() + MAX_SECONDS)
    if home := os.environ.get("HOME"):
        walker.bindings["HOME"] = home
    try:
        walker.script(command, {cwd})
    except parsing.TooSlowError:
        walker.analysis.unknowns.append("it takes too long to judge")
    return walker.analysis


class _Walker:
    def __init__(self, analysis: Analysis, depth: int, deadline: float) -> None:
        self.analysis = analysis
        self.bindings: Bindings = {}
        self._depth = depth
        self._deadline = deadline
        self._fed_listing = False
        self.rounds_left = _MAX_ROUNDS

    def script(self, text: str, cwds: Cwds) -> None:
        if len(text) > MAX_BYTES or text.count("|") > MAX_PIPES:
            self._unknown("it is too long to judge")
            return
        root, doubts = parsing.parse(text, self._deadline)
        self.analysis.unknowns += doubts
        self._walk(root, cwds)

    def _unknown(self, reason: str) -> None:
        self.analysis.unknowns.append(reason)

    def _walk(self, node: Node, cwds: Cwds) -> Outcome:
        parsing.require_time(self._deadline)
        if self._depth > MAX_DEPTH or len(cwds) > _MAX_DIRECTORIES:
            self._unknown("it is too tangled to judge")
            return Outcome(cwds, cwds)
        self._depth += 1
        outcome = self._statement(node, cwds)
        if outcome is None:
            self._expression(node, cwds)
        self._depth -= 1
        return outcome or Outcome(cwds, cwds)

    def _statement(self, node: Node, cwds: Cwds) -> Outcome | None:
        kind = node.type
        if kind == "command":
            return self._command(node, [], cwds)
        if kind == "redirected_statement":
            return self._redirected(node.child_by_field_name("body"), _redirects_of(node), cwds)
        if kind == "list":
            return self._list(node, [], cwds)
        if kind == "pipeline":
            return self._pipeline(node, [], cwds)
        if kind in _SEQUENCES and not source(node).startswith("(("):
            return self._sequence(node, cwds)
        if kind in ("subshell", "command_substitution", "process_substitution"):
            text = source(node)
            if text.lstrip().startswith("`") and ("\\" in text or text.count("`") > 2):
                self._unknown("it has nested backticks")
            self._sequence(node, cwds)
            return Outcome(cwds, cwds)
        if kind in _BRANCHING or kind in _LOOPS or kind == "negated_command":
            return self._branches(node, cwds)
        return None

    def _sequence(self, node: Node, cwds: Cwds) -> Outcome:
        outcome = Outcome(cwds, cwds)
        before = cwds
        for child in node.children:
            if child.type == "&":
                outcome = Outcome(before, before)  # it ran in a shell of its own
            elif child.is_named:
                before = outcome.either
                outcome = self._walk(child, before)
        return outcome

    def _list(self, node: Node, redirects: list[Node], cwds: Cwds) -> Outcome:
        left, *_, right = node.named_children
        first = self._walk(left, cwds)
        if any(child.type == "&&" for child in node.children):
            second = self._redirected(right, redirects, first.passed or cwds)
            return Outcome(second.passed, first.failed | second.failed)
        second = self._redirected(right, redirects, first.failed or cwds)
        return Outcome(first.passed | second.passed, second.failed)

    def _pipeline(self, node: Node, redirects: list[Node], cwds: Cwds) -> Outcome:
        start = len(self.analysis.parts)
        stages = node.named_children
        for position, stage in enumerate(stages, 1):
            self._fed_listing = stage.type == "command" and self._is_listing_since(start)
            self._redirected(stage, redirects if position == len(stages) else [], cwds)
        self._fed_listing = False
        return Outcome(cwds, cwds)

    def _is_listing_since(self, start: int) -> bool:
        parts = self.analysis.parts
        if start == len(parts) or not parts[start].lists_files:
            return False
        return all(_NAME_FILTERS.fullmatch(part.text) for part in parts[start + 1 :])

    def _branches(self, node: Node, cwds: Cwds) -> Outcome:
        variable = node.child_by_field_name("variable")
        # Variables change from one round or branch to the next, so only the loop's own is known.
        outer = self.bindings
        reached = cwds
        if variable is not None:
            reached = self._rounds(node, source(variable), cwds)
        else:
            sets_variables = re.search(r"\bread\b|\w=|\bfor\b", source(node))
            self.bindings = _lasting(outer) if sets_variables else dict(outer)
            for child in node.named_children:
                reached = reached | self._walk(child, reached).either
        self.bindings = _lasting(outer)
        if node.type in _LOOPS and reached != cwds:
            self._unknown("it changes directory in a loop")
        return Outcome(reached, reached)

    def _rounds(self, loop: Node, name: str, cwds: Cwds) -> Cwds:
        """Judge a `for` loop's body once for each value, since each makes other commands."""
        values = self._arguments(loop.children_by_field_name("value"), cwds)
        self._forget(name)
        outer = self.bindings
        is_certain = all(value.is_known for value in values) and name.islower()
        is_certain &= not re.search(r"\bread\b|\w=", source(loop))
        rounds = [dict(outer)]
        if is_certain and 0 < len(values) <= self.rounds_left:
            self.rounds_left -= len(values)
            rounds = [outer | {name: value.text} for value in values]
        reached = cwds
        for bindings in rounds:
            self.bindings = bindings
            for body in loop.children_by_field_name("body"):
                reached = reached | self._walk(body, cwds).either
        return reached

    def _forget(self, name: str) -> None:
        self.bindings = {known: value for known, value in self.bindings.items() if known != name}
        if not name.islower():
            self.analysis.parts.append(Part(f"{name}=", Risk.CAUTION, f"it sets {name}"))

    def _redirected(self, body: Node | None, redirects: list[Node], cwds: Cwds) -> Outcome:
        """The grammar hangs a redirect on a whole list, where bash gives it to the last command."""
        if body is not None and not redirects:
            return self._walk(body, cwds)
        handlers = {"command": self._command, "list": self._list, "pipeline": self._pipeline}
        if body is not None and body.type in handlers:
            return handlers[body.type](body, redirects, cwds)
        if [word for redirect in redirects for word in self._redirect(redirect, cwds)]:
            self._unknown("it has words after a redirect")
        return self._walk(body, cwds) if body else Outcome(cwds, cwds)

    def _command(self, node: Node, redirects: list[Node], cwds: Cwds) -> Outcome:
        is_fed_listing, self._fed_listing = self._fed_listing, False
        redirects = [*_redirects_of(node), *redirects]
        children = [child for child in node.children if child.type not in _REDIRECTS]
        arguments = self._arguments(children, cwds)
        for redirect in redirects:
            arguments += self._redirect(redirect, cwds)
        has_own_input = any(source(each).lstrip("0").startswith("<") for each in redirects)
        place = commands.Place(
            cwds,
            lambda text: self._nested(text, cwds),
            _here_text(redirects),
            is_fed_listing and not has_own_input,
        )
        self.analysis.parts += commands.judge(arguments, place)
        names = [word.text for word in arguments]
        if "read" in names:
            self.bindings = _lasting(self.bindings)
        return self._cd(arguments, cwds) if "cd" in names[:1] else Outcome(cwds, cwds)

    def _cd(self, arguments: list[Word], cwds: Cwds) -> Outcome:
        target = arguments[-1]
        if len(arguments) != 2 or not target.is_known or target.text.startswith("-"):
            self._unknown("it changes to a directory that is not known")
            return Outcome(cwds, cwds)
        # cd takes `..` off the name before it follows links.
        names = {target.text, os.path.normpath(target.text)}
        reached = {commands.resolved(cwd, name) for cwd in cwds for name in names}
        self.analysis.parts[-1].paths += reached
        return Outcome(reached, set() if all(map(os.path.isdir, reached)) else cwds)

    def _nested(self, text: str, cwds: Cwds) -> list[Part]:
        outer = self.analysis
        inner = Analysis([], outer.reads, outer.writes, outer.unknowns)
        walker = _Walker(inner, self._depth + 10, self._deadline)
        walker.rounds_left = self.rounds_left
        walker.script(text, cwds)
        self.rounds_left = walker.rounds_left
        return inner.parts

    def _arguments(self, nodes: list[Node], cwds: Cwds) -> list[Word]:
        found: list[Word] = []
        previous_end = -1
        for node in nodes:
            parsing.require_time(self._deadline)
            if node.start_byte == previous_end:
                self._unknown("it has a word that cannot be read with certainty")
            previous_end = node.end_byte
            if node.type == "variable_assignment":
                self._search(node.named_children[1:], cwds)
                found.append(Word(source(node)))
                continue
            start = len(self.analysis.parts)
            expanded = words.expand(node, cwds, self.bindings)
            if not expanded[0].is_known:
                self._walk(node, cwds)
                is_listing = node.type == "command_substitution" and self._is_listing_since(start)
                # Whatever it runs, this stands for the name of one pipe.
                is_pipe = node.type == "process_substitution" and source(node).startswith("<(")
                expanded = [Word(source(node), is_known=is_pipe, is_listing=is_listing)]
            elif re.search(r"\n|`|\$\(", source(node)) and not re.search("['\"\\\\]", source(node)):
                self._unknown("it has a word that cannot be read with certainty")
            found += expanded
        return found

    def _redirect(self, node: Node, cwds: Cwds) -> list[Word]:
        """Record what it opens, and return the command's arguments that follow its target."""
        if node.type == "herestring_redirect":
            self._search(node.named_children, cwds)
            return []
        if node.type == "heredoc_redirect":
            return self._here_document(node, cwds)
        operator = "".join(source(child) for child in node.children if not child.is_named)
        destinations = node.children_by_field_name("destination")
        if operator.endswith("-") or not destinations:
            return self._arguments(destinations, cwds)
        if destinations[0].type == "process_substitution":
            self._walk(destinations[0], cwds)
            return self._arguments(destinations[1:], cwds)
        for target in self._arguments(destinations[:1], cwds):
            is_stream = operator in (">&", "<&") and re.fullmatch(r"\d+|-", target.text)
            if not target.is_known:
                self._unknown(f"the file {target.text} is not known until it runs")
            elif not is_stream and not _STREAMS.fullmatch(target.text):
                opened = self.analysis.reads if operator == "<" else self.analysis.writes
                opened += [commands.resolved(cwd, target.text) for cwd in cwds]
        return self._arguments(destinations[1:], cwds)

    def _here_document(self, node: Node, cwds: Cwds) -> list[Word]:
        extra = self._arguments(node.children_by_field_name("argument"), cwds)
        is_quoted = False
        for index, child in enumerate(node.children):
            if child.type == "heredoc_start":
                is_quoted = re.search("['\"\\\\]", source(child)) is not None
            elif child.type == "heredoc_body" and not is_quoted:
                self._search(child.named_children, cwds)
                self._require_all_parsed(child)
            elif child.type in _REDIRECTS:
                extra += self._redirect(child, cwds)
            elif child.is_named and not child.type.startswith("heredoc_"):
                is_argument = node.field_name_for_child(index) == "argument"
                if not is_argument and self._walk(child, cwds).either != cwds:
                    self._unknown("it changes directory beside a here-document")
        return extra

    def _require_all_parsed(self, body: Node) -> None:
        raw, pieces, at = body.text or b"", [], 0
        for child in body.named_children:
            if child.type != "heredoc_content":
                pieces.append(raw[at : child.start_byte - body.start_byte])
                at = child.end_byte - body.start_byte
        self._require_plain(b"".join([*pieces, raw[at:]]).decode("utf-8", "replace"))

    def _require_plain(self, text: str) -> None:
        """The grammar misses substitutions in some places. They are searched, and not trusted."""
        if _HIDDEN_CODE.search(re.sub(r"(?s)\\.", "", text)):
            self._unknown("it has a substitution that cannot be read with certainty")
            for inner in re.findall(r"`([^`]*)`|\$\(([^()]*)\)", text):
                self.analysis.parts += self._nested("".join(inner), set())

    def _search(self, nodes: list[Node], cwds: Cwds) -> None:
        for node in nodes:
            self._walk(node, cwds)

    def _expression(self, node: Node, cwds: Cwds) -> None:
        kind, text = node.type, source(node)
        if kind in _REDIRECTS:
            self._redirect(node, cwds)
        elif kind in ("variable_assignment", "declaration_command", "unset_command"):
            self._assignment(node, cwds)
        elif kind not in _INERT:
            if not node.named_children and kind != "simple_expansion":
                self._require_plain(text if kind != "string_content" else text.replace("(", ""))
            if not _is_understood(kind, text):
                self._unknown(f"`{one_line(text, 40)}` cannot be judged in advance")
            self._search(node.named_children, cwds)

    def _assignment(self, node: Node, cwds: Cwds) -> None:
        text = source(node)
        if node.type != "variable_assignment":
            self._search([child for child in node.named_children if child.type != "word"], cwds)
            is_plain = re.fullmatch(r"(export|unset|local)( +\w+(=\S*)?)+", text) is not None
            part = Part(text, Risk.CAUTION if is_plain else Risk.UNKNOWN, "it sets variables")
            self.analysis.parts.append(part)
            self.bindings = {}
            return
        self._search(node.named_children[1:], cwds)
        name = source(node.named_children[0])
        if not re.fullmatch(r"\w+", name):
            self._unknown("it sets an element of an array")
        elif not commands.is_harmless_assignment(text) or name == "IFS":
            # Its value is never relied on, since the assignment may not run.
            self._forget(name)


def _lasting(bindings: Bindings) -> Bindings:
    return {name: value for name, value in bindings.items() if name == "HOME"}


def _is_understood(kind: str, text: str) -> bool:
    """Arithmetic evaluates what variables hold, and so can run commands."""
    if kind == "expansion":
        return _PLAIN_EXPANSION.fullmatch(text) is not None and "'" not in text
    if kind == "arithmetic_expansion":
        return re.fullmatch(r"\s*\$\(\([-+*/%()\d\s]*\)\)", text) is not None
    if kind == "test_command" and text.startswith("[["):
        return not re.search(r"-(eq|ne|lt|le|gt|ge|v|R)\b", text)
    if kind == "test_command":
        return not re.search(r"[<>|&;]|-[vR]\b", text)  # in single brackets, > is a redirect
    return kind in _TRANSPARENT or kind == "variable_assignments"


def _redirects_of(node: Node) -> list[Node]:
    return [child for child in node.children if child.type in _REDIRECTS]


def _here_text(redirects: list[Node]) -> str | None:
    for redirect in redirects:
        if redirect.type == "herestring_redirect":
            return source(redirect.named_children[-1]).strip("\"'")
        for child in redirect.children:
            if child.type == "heredoc_body":
                return source(child)
    return None
