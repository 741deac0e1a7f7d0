"""Inspect, select from and validate JSON and JSON Lines, which counts as one array."""

import json
from collections.abc import Callable
from contextlib import suppress

from ketch.features.data import pointers
from ketch.features.data.json_nodes import Branch, Node, Number, as_branch, finish
from ketch.features.data.json_stream import Reader
from ketch.features.data.problems import RefusalError
from ketch.features.data.request import DataParameters
from ketch.features.data.shapes import Survey
from ketch.features.data.showing import NAME_WIDTH, Display, Page, heading, verdict
from ketch.features.data.source import Source
from ketch.text import counted

_ITEM_CHARACTERS = 1500
_MAX_SHOWN_DEPTH = 40
_MAX_BAD_LINES = 20


class _EnoughError(Exception):
    """Ends the reading of a large file once the page is full."""


def report(given: DataParameters, source: Source, display: Display, is_lines: bool) -> list[str]:
    reporter = _Reporter(given, source, display, is_lines)
    operations = {
        "inspect": reporter.inspect,
        "select": reporter.select,
        "validate": reporter.validate,
    }
    return operations[given.op]()


class _Reporter:
    def __init__(
        self, given: DataParameters, source: Source, display: Display, is_lines: bool
    ) -> None:
        self._given = given
        self._source = source
        self._display = display
        self._is_lines = is_lines
        self._steps = pointers.parse(given.pointer)
        self._reader = Reader(source)
        self._page: Page | None = None
        self._keys_seen: set[str | int] = set()

    def inspect(self) -> list[str]:
        survey = Survey(self._given.columns)
        self._read(survey.add)
        shape = survey.lines(self._display, self._steps)
        lines = [self._heading(), *self._source.flaws.lines(), "Exact unless marked:", *shape]
        return lines + self._absent(survey.keys_met)

    def validate(self) -> list[str]:
        faults: list[str] = []
        notes = []
        if self._is_lines and not self._steps:
            notes.append(self._check_lines(faults))
        else:
            self._read(finish)
        if not self._reader.compared_all_keys:
            notes.append("In its largest objects, only a sample of keys was checked for repeats.")
        return [*verdict(faults + self._source.flaws.lines()), self._heading(), *notes]

    def select(self) -> list[str]:
        reached_end = False
        try:
            with suppress(_EnoughError):
                self._read(self._fill_page)
                reached_end = True
        except RefusalError as refusal:
            if self._page is None:
                raise
            self._page.stop_at(refusal)
        assert self._page is not None
        lines = [*self._page.lines, self._page.footer(reached_end), *self._absent(self._keys_seen)]
        if self._source.is_guessed:
            lines.append(f"Read as {self._source.encoding}.")
        return [*lines, *self._source.flaws.lines()]

    def _absent(self, met: set[str | int]) -> list[str]:
        absent = [key for key in self._given.columns if key not in met]
        return [f"Nothing shown has the key {', '.join(absent)}."] if absent else []

    def _heading(self) -> str:
        return heading("JSON Lines" if self._is_lines else "JSON", self._source)

    def _read(self, action: Callable[[Node], None]) -> None:
        if self._is_lines:
            # A pointer counts lines, so none may be passed over.
            root: Node = Branch(False, self._reader.records(skips_bad=not self._steps))
        else:
            root = self._reader.document()
        pointers.visit(root, self._steps, action, self._display)
        finish(root)
        self._reader.require_end()

    def _check_lines(self, faults: list[str]) -> str:
        """A bad line does not hide the ones after it."""
        while True:
            try:
                finish(Branch(False, self._reader.records()))
            except RefusalError as refusal:
                if refusal.kind == "timeout":
                    raise
                faults.append(refusal.summary)
                if len(faults) == _MAX_BAD_LINES or not self._reader.skip_line():
                    return "The rest was not read."
            else:
                noun = "good record" if faults else "record"
                return f"{counted(self._reader.good_records, noun)} (exact)"

    def _fill_page(self, node: Node) -> None:
        branch = as_branch(node)
        label = self._steps[-1] if self._steps else ""
        if branch is None:
            self._fill_with_scalar(node, label)
            return
        noun = "key" if branch.is_object else "item"
        page = self._page = Page(self._given, self._source, self._display.room, noun)
        keys = self._given.columns
        for key, child in branch.children:
            if branch.is_object and keys and key not in keys:
                continue
            if page.wants_next():
                page.add(self._line(key, child, label))
            elif page.has_seen_enough:
                raise _EnoughError

    def _fill_with_scalar(self, node: Node, label: str) -> None:
        only = DataParameters("select", self._given.path, limit=1)
        page = self._page = Page(only, self._source, self._display.room, "value")
        page.wants_next()
        page.add(_Writer(self._display, only).write(node, label))
        if not page.counts_all:
            raise _EnoughError

    def _line(self, key: str | int, node: Node, label: str) -> str:
        writer = _Writer(self._display, self._given)
        if isinstance(key, str):
            self._keys_seen.add(key)
            return f"{writer.key(key)}{writer.write(node, key)}"
        branch = as_branch(node)
        if branch is not None and branch.is_object and self._given.columns:
            node = Branch(True, (member for member in branch.children if self._keeps(member[0])))
        return writer.write(node, label)

    def _keeps(self, key: str | int) -> bool:
        if key in self._given.columns:
            self._keys_seen.add(key)
        return key in self._given.columns


class _Writer:
    """Writes one value as compact JSON, and says what it leaves out."""

    def __init__(self, display: Display, given: DataParameters) -> None:
        self._display = display
        self._width = display.cell_width(given)
        self._left = max(_ITEM_CHARACTERS, self._width)

    def key(self, key: str) -> str:
        self._left -= min(len(key), NAME_WIDTH) + 3
        return json.dumps(self._display.text(key, NAME_WIDTH), ensure_ascii=False) + ":"

    def write(self, node: Node, label: str, depth: int = 0) -> str:
        branch = as_branch(node)
        if branch is None:
            text = self._scalar(node, label)
            self._left -= len(text) + 1
            return text
        self._left -= 3
        parts, left_out = [], 0
        for key, child in branch.children:
            if self._left <= 0 or depth >= _MAX_SHOWN_DEPTH:
                left_out += 1
            elif isinstance(key, str):
                parts.append(self.key(key) + self.write(child, key, depth + 1))
            else:
                parts.append(self.write(child, label, depth + 1))
        if left_out:
            parts.append(f"…{left_out} more")
        inside = ",".join(parts)
        return f"{{{inside}}}" if branch.is_object else f"[{inside}]"

    def _scalar(self, node: Node, label: str) -> str:
        if not isinstance(node, str):
            return json.dumps(node)
        text = self._display.text(node, self._width, label)
        return text if isinstance(node, Number) else json.dumps(text, ensure_ascii=False)
