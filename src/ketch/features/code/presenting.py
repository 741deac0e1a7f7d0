"""Make the rows of an answer."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from ketch.engine.shortening import shortened
from ketch.features.code import sources
from ketch.features.code.index import File, Symbol
from ketch.features.code.project import Project
from ketch.features.code.questions import Answer, Question, Row
from ketch.features.code.sources import UnusableError

if TYPE_CHECKING:
    from ketch.engine.secrets import Secrets

T = TypeVar("T")
BY_NAME = "References are matched by name."


class Presenter:
    def __init__(self, project: Project, question: Question, secrets: "Secrets | None") -> None:
        self.shown = project.shown
        self._project = project
        self._question = question
        self._secrets = secrets
        self._lines: dict[File, list[str]] = {}

    def page(self, found: Sequence[T], to_row: Callable[[T], Row], *notes: str) -> Answer:
        question = self._question
        rows = [to_row(each) for each in found[question.page]]
        return Answer(question.op, rows, len(found), question.offset, [*notes])

    def definition(self, symbol: Symbol) -> Row:
        where = (self.shown(symbol.file.path), symbol.line, symbol.end_line)
        return Row(*where, symbol.kind, symbol.full_name, symbol.signature)

    def source_line(self, file: File, number: int, width: int) -> str:
        if file not in self._lines:
            self._lines[file] = self._read(file)
        line = "".join(self._lines[file][number - 1 : number]).rstrip()
        if len(line) <= width:
            return line
        # Before the cut, after which a secret may no longer be recognised.
        whole = self._secrets.redact(line) if self._secrets else line
        return line[: len(line) - len(line.lstrip())][:width] + shortened(whole, width)

    def _read(self, file: File) -> list[str]:
        try:
            text = sources.decode(sources.read(self._project.absolute(file.path)))
        except UnusableError:
            return []  # it changed a moment ago, and the next question will say how
        if self._secrets:
            self._secrets.notice_private_keys(text)
        return text.split("\n")
