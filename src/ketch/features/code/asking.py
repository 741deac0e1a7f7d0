"""Answer a question from an index that is up to date. This blocks."""

import sqlite3
from typing import TYPE_CHECKING

from ketch.errors import ToolError
from ketch.features.code import database, searching
from ketch.features.code.index import Index
from ketch.features.code.presenting import Presenter
from ketch.features.code.project import Project
from ketch.features.code.questions import ABOUT_A_NAME, MAX_NAME_LENGTH, Answer, Question
from ketch.features.code.refresh import Skipped, refresh

if TYPE_CHECKING:
    from ketch.engine.secrets import Secrets

_MAX_SKIPPED = 5


def ask(project: Project, question: Question, secrets: "Secrets | None" = None) -> Answer:
    _check(question)
    scope = project.name_of(question.path)

    def work(connection: sqlite3.Connection) -> Answer:
        skipped = refresh(project, connection)
        show = Presenter(project, question, secrets)
        try:
            answer = _answer(Index(connection), project, show, question, scope)
        except ToolError as error:
            others = _news(project, [each for each in skipped if each.name != scope])
            raise ToolError(" ".join([str(error), *others])) from error
        answer.notes[:0] = [line for line in _news(project, skipped) if line not in answer.notes]
        return answer

    return database.use(project, work)


def _check(question: Question) -> None:
    if question.op in ABOUT_A_NAME and not question.name.strip():
        raise ToolError(f"{question.op} needs a symbol's name.")
    if len(question.name) > MAX_NAME_LENGTH or not question.name.strip().isprintable():
        raise ToolError(f"A name is one line of at most {MAX_NAME_LENGTH} characters.")
    if question.op == "outline" and not question.path:
        raise ToolError("outline needs the path of a file or folder.")


def _news(project: Project, skipped: list[Skipped]) -> list[str]:
    lines = [f"Not indexed: {project.shown(s.name)}: {s.problem}." for s in skipped[:_MAX_SKIPPED]]
    if len(skipped) > _MAX_SKIPPED:
        lines.append(f"{len(skipped)} files are newly left out: see structure.")
    return lines


def _answer(
    index: Index, project: Project, show: Presenter, question: Question, scope: bytes
) -> Answer:
    """Each branch imports only what it needs, since the command's start is most of its time."""
    if question.op == "search":
        return _search(index, show, question.name, scope)
    if question.op in ABOUT_A_NAME:
        from ketch.features.code.relations import Relations

        about = Relations(index, project, show, question, scope)
        ways = {
            "refs": about.refs,
            "context": about.context,
            "impact": about.impact,
            "trace": about.trace,
        }
        return ways[question.op]()
    from ketch.features.code import overviews

    if question.op == "structure":
        return overviews.structure(index, show, scope, question.depth)
    overview = overviews.outline if question.op == "outline" else overviews.hotspots
    return overview(index, show, project, scope)


def _search(index: Index, show: Presenter, name: str, scope: bytes) -> Answer:
    found, is_cut = searching.search(index, name, scope)
    answer = show.page(found, show.definition)
    if is_cut:
        answer.notes.append(f"Only the nearest {searching.MAX_NAMES} names are counted.")
    if not found and (hint := searching.suggestion(index, searching.split_name(name)[1])):
        answer.notes.append(hint.strip())
    return answer
