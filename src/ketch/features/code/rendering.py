"""An answer as compact text."""

from collections.abc import Callable
from itertools import groupby

from ketch.features.code.questions import Answer, Row
from ketch.text import counted

_NOTHING = {
    "search": "No symbol matches.",
    "refs": "No references.",
    "impact": "No callers.",
    "trace": "It calls nothing that the project defines.",
    "outline": "No symbols.",
    "structure": "No source files are indexed.",
    "hotspots": "No symbol is referenced.",
}


def render(answer: Answer, offset_option: str) -> str:
    lines = _heading(answer)
    if answer.rows:
        lines += _BODIES[answer.op](answer.rows)
    elif not answer.total:
        lines.append(_NOTHING[answer.op])
    end = answer.offset + len(answer.rows)
    if end < answer.total:
        lines.append(f"[{answer.total - end} more: {offset_option}{end}]")
    elif answer.total and not answer.rows:
        lines.append(f"[There are only {answer.total}.]")
    if answer.callers:
        lines += ["Callers:", *_by_file(answer.callers, _use)]
    if answer.callees:
        lines += ["Calls:", *_trace(answer.callees)]
    notes = list(answer.notes)
    if any(row.uncertain for row in (*answer.rows, *answer.callers, *answer.callees)):
        notes.append("A ? marks a doubtful match.")
    if notes:
        lines.append(f"[{' '.join(notes)}]")
    return "\n".join(lines)


def _heading(answer: Answer) -> list[str]:
    lines = [f"{_place(row)} {row.kind} {row.name}" for row in answer.definitions]
    if answer.op in ("context", "trace") and len(lines) > 1:
        return [lines[0], f"[Others, by path or full name: {'; '.join(lines[1:])}]"]
    return lines


def _span(row: Row) -> str:
    return f"{row.line}-{row.end_line}" if row.end_line > row.line else str(row.line)


def _place(row: Row) -> str:
    return f"{row.path}:{_span(row)}"


def _by_file(rows: list[Row], describe: Callable[[Row], str]) -> list[str]:
    """A path is written once for the rows that follow each other in it."""
    lines = []
    for path, group in groupby(rows, key=lambda row: row.path):
        described = [describe(row) for row in group]
        if len(described) == 1:
            lines.append(f"{path}:{described[0]}")
        else:
            lines += [path, *(f" {each}" for each in described)]
    return lines


def _definition(row: Row) -> str:
    return f"{_span(row)} {row.kind} {row.name}{row.signature}"


def _use(row: Row) -> str:
    return f"{row.line}{'?' * row.uncertain} {row.name or '(top level)'}"


def _reference(row: Row) -> str:
    return f"{row.line}{'?' * row.uncertain} {f'{row.name}: ' if row.name else ''}{row.text}"


def _source(rows: list[Row]) -> list[str]:
    """Exactly as in the file, so that an edit can quote it."""
    return [row.text for row in rows]


def _impact(rows: list[Row]) -> list[str]:
    def describe(row: Row) -> str:
        return f"{_use(row)} > {row.uses}" if row.depth > 1 else _use(row)

    lines = []
    for (uncertain, depth), level in groupby(rows, key=lambda row: (row.uncertain, row.depth)):
        lines += [f"Depth {depth}{', perhaps' * uncertain}:", *_by_file(list(level), describe)]
    return lines


def _trace(rows: list[Row]) -> list[str]:
    lines = []
    for row in rows:
        doubt = f"? (1 of {row.definitions})" if row.uncertain else ""
        lines.append(f"{' ' * row.depth}{row.name}{doubt} {row.path}:{row.line}")
    return lines


def _outline(rows: list[Row]) -> list[str]:
    lines = []
    for path, group in groupby(rows, key=lambda row: row.path):
        lines.append(path)
        for row in group:
            name = row.name.rpartition(".")[2] if row.depth else row.name
            lines.append(f" {' ' * row.depth}{_span(row)} {row.kind} {name}{row.signature}")
    return lines


def _structure(rows: list[Row]) -> list[str]:
    lines = []
    is_mixed = len({language for row in rows for language in row.languages}) > 1
    for row in rows:
        figures = [counted(row.files, "file")] if row.kind == "folder" else []
        figures += [counted(row.lines, "line"), counted(row.symbols, "symbol")]
        figures += row.languages if is_mixed or not row.depth else []
        name = row.path + "/" * (row.kind == "folder")
        lines.append(f"{' ' * row.depth}{name} {', '.join(figures)}")
    return lines


def _hotspots(rows: list[Row]) -> list[str]:
    return [
        f"{row.references} in {counted(row.files, 'file')}: {row.name} {row.path}:{row.line}"
        for row in rows
    ]


_BODIES: dict[str, Callable[[list[Row]], list[str]]] = {
    "search": lambda rows: _by_file(rows, _definition),
    "refs": lambda rows: _by_file(rows, _reference),
    "context": _source,
    "impact": _impact,
    "trace": _trace,
    "outline": _outline,
    "structure": _structure,
    "hotspots": _hotspots,
}
