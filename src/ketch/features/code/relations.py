"""The answers about one symbol: refs, context, impact and trace."""

from ketch.features.code import searching
from ketch.features.code.graph import MAX_EDGES, Callee, Caller, Graph, reading_order
from ketch.features.code.index import Index, Reference, Symbol
from ketch.features.code.presenting import BY_NAME, Presenter
from ketch.features.code.project import Project
from ketch.features.code.questions import Answer, Question, Row

_MAX_DEFINITIONS = 5
_MAX_CALLERS = 10
_MAX_CALLEES = 20
_REFERENCE_WIDTH = 120
_SOURCE_WIDTH = 300


class Relations:
    def __init__(
        self, index: Index, project: Project, show: Presenter, question: Question, scope: bytes
    ) -> None:
        self._index = index
        self._graph = Graph(index, project)
        self._show = show
        self._question = question
        self._scope = scope

    def refs(self) -> Answer:
        written = self._question.name
        qualifiers, name = searching.split_name(written)
        targets = searching.definitions_of(self._index, written, b"")
        if qualifiers and targets:
            found = list(self._graph.references(targets))
        else:
            found = self._every_mention(name, targets, receiver="".join(qualifiers[-1:]))
        found = [each for each in found if each[0].file.lies_in(self._scope)]
        by_line: dict[tuple[int, int], tuple[Reference, bool]] = {}
        for reference, is_certain in sorted(found, key=reading_order):
            by_line.setdefault((reference.file.id, reference.mention.line), (reference, is_certain))
        answer = self._show.page(list(by_line.values()), self._reference_row, BY_NAME)
        if not found and not targets:
            hint = searching.suggestion(self._index, name)
            answer.notes.insert(0, f"No definition of {written} is indexed.{hint}")
        return self._about(targets, answer)

    def _every_mention(
        self, name: str, targets: list[Symbol], receiver: str
    ) -> list[tuple[Reference, bool]]:
        """A bare name hides no mention. What the project does not define can be asked for too."""
        certain = {reference for reference, is_sure in self._graph.references(targets) if is_sure}
        keys = {target.key for target in targets} or {name, name.lower()}
        return [
            (reference, reference in certain or not targets)
            for key in sorted(keys)
            for reference in self._index.references_to(key)
            if targets or key == name or reference.file.family == "fortran"
            if not receiver or reference.mention.receiver == receiver
        ]

    def context(self) -> Answer:
        targets = self._targets()
        symbol, show = targets[0], self._show
        path = show.shown(symbol.file.path)

        def source(line: int) -> Row:
            return Row(path, line, text=show.source_line(symbol.file, line, _SOURCE_WIDTH))

        answer = show.page(range(symbol.line, symbol.end_line + 1), source)
        if not self._question.offset:
            callers, callees = self._graph.callers([symbol], 1), self._graph.callees(symbol, 1)
            answer.callers = [self._caller_row(each) for each in callers[:_MAX_CALLERS]]
            answer.callees = [self._callee_row(each) for each in callees[:_MAX_CALLEES]]
            if len(callers) > _MAX_CALLERS:
                answer.notes.append(f"{len(callers) - _MAX_CALLERS} more callers: see impact.")
            if len(callees) > _MAX_CALLEES:
                answer.notes.append(f"{len(callees) - _MAX_CALLEES} more callees: see trace.")
            answer.notes.append(BY_NAME)
        return self._about(targets, answer)

    def impact(self) -> Answer:
        targets = self._targets()
        callers = self._graph.callers(targets, self._question.depth)
        answer = self._show.page(callers, self._caller_row, *_notes(len(callers)))
        return self._about(targets, answer)

    def trace(self) -> Answer:
        targets = self._targets()
        callees = self._graph.callees(targets[0], self._question.depth)
        answer = self._show.page(callees, self._callee_row, *_notes(len(callees)))
        return self._about(targets, answer)

    def _targets(self) -> list[Symbol]:
        return searching.required_definitions(self._index, self._question.name, self._scope)

    def _about(self, targets: list[Symbol], answer: Answer) -> Answer:
        answer.definitions = [self._show.definition(each) for each in targets[:_MAX_DEFINITIONS]]
        if len(targets) > _MAX_DEFINITIONS:
            answer.notes.insert(0, f"{len(targets)} definitions have this name: see search.")
        return answer

    def _use_row(self, reference: Reference, is_certain: bool) -> Row:
        owner = self._index.owner(reference)
        return Row(
            self._show.shown(reference.file.path),
            reference.mention.line,
            kind=reference.mention.role.name.lower(),
            name=owner.full_name if owner else "",
            uncertain=not is_certain,
        )

    def _reference_row(self, found: tuple[Reference, bool]) -> Row:
        reference, row = found[0], self._use_row(*found)
        row.text = self._show.source_line(reference.file, row.line, _REFERENCE_WIDTH).strip()
        return row

    def _caller_row(self, caller: Caller) -> Row:
        row = self._use_row(caller.reference, caller.is_certain)
        row.depth, row.uses = caller.depth, caller.reference.name
        return row

    def _callee_row(self, callee: Callee) -> Row:
        row = self._show.definition(callee.symbols[0])
        row.depth = callee.depth
        if not callee.is_certain:
            row.uncertain, row.definitions = True, len(callee.symbols)
        return row


def _notes(edges: int) -> list[str]:
    stopped = [f"The walk stopped after {MAX_EDGES} results."] if edges > MAX_EDGES else []
    return [*stopped, BY_NAME]
