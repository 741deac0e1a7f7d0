"""The numbers as text, for the report and for the synthesiser."""

from collections.abc import Iterable

from ketch.engine.secrets import Secrets
from ketch.features.analysis.kinds import Kind
from ketch.features.analysis.numbers.results import (
    ColumnSummary,
    Count,
    Numbers,
    Statistics,
    Timeline,
)
from ketch.text import counted, one_line

_FILES_NAMED = 3
_CORRELATIONS_SHOWN = 10


def by_kind(statistics: list[Statistics], secrets: Secrets) -> dict[Kind, str]:
    found: dict[Kind, list[str]] = {}
    for each in statistics:
        found.setdefault(each.type, []).extend([_title(each), *_facts(each)])
    return {kind: secrets.redact("\n".join(lines)) for kind, lines in found.items()}


def as_markdown(found: Statistics) -> str:
    lines = [f"### {_title(found)}", "", *_facts(found)]
    if found.recipes:
        commands = [f"# {recipe.title}\n{recipe.command}" for recipe in found.recipes]
        lines += ["", "```sh", *commands, "```"]
    return "\n".join(lines)


def _title(found: Statistics) -> str:
    files = ", ".join(found.files[:_FILES_NAMED])
    if len(found.files) > _FILES_NAMED:
        files += f" and {len(found.files) - _FILES_NAMED} more"
    where = f" at {found.pointer}" if found.pointer else ""
    return f"{files}{where}: {counted(found.records, 'line' if found.type == 'log' else 'record')}"


def _facts(found: Statistics) -> list[str]:
    """The most telling come first, as a small window may not take them all."""
    lines = []
    if found.errors:
        lines.append(f"- Errors: {found.errors} ({found.errors / found.records:.1%})")
        for each in found.error_clusters:
            places = each.first if each.count == 1 else f"first {each.first}, last {each.last}"
            lines.append(f"  - {each.count} of `{each.pattern}` ({places})")
    lines += [f"- Drift: {change}" for change in found.drift]
    lines += [f"- {_column(column, found.records)}" for column in found.columns]
    if shown := found.correlations[:_CORRELATIONS_SHOWN]:
        pairs = ", ".join(f"{each.first} and {each.second} {each.pearson:.3f}" for each in shown)
        lines.append(f"- Strongest correlations (Pearson): {pairs}")
    timelines = [("Errors", found.error_timeline), ("Lines", found.timeline)]
    timelines += [(f"`{column.name}`", column.timeline) for column in found.columns]
    lines += [_timeline(name, timeline) for name, timeline in timelines if timeline]
    return lines + [f"- {note}" for note in found.notes]


def _column(column: ColumnSummary, records: int) -> str:
    facts = []
    if column.types:
        only = column.types[0].value
        facts.append(_counts(column.types) if len(column.types) > 1 else only)
    if column.missing:
        facts.append(f"{column.missing} missing ({column.missing / records:.1%})")
    at_least = "" if column.is_exact else "at least "
    facts.append(f"{at_least}{column.distinct} distinct")
    is_all = column.is_exact and column.distinct == len(column.commonest)
    repeated = [each for each in column.commonest if each.count > 1]
    if is_all and column.commonest:
        facts.append(_counts(column.commonest))
    elif repeated and not (column.numbers or column.timeline):
        facts.append(f"commonest {at_least}{_counts(repeated)}")
    if column.numbers:
        facts += _numbers(column.numbers)
    role = f" ({column.role})" if column.role else ""
    return f"`{one_line(column.name)}`{role}: {'; '.join(facts + column.notes)}"


def _numbers(numbers: Numbers) -> list[str]:
    summary = f"{numbers.least:.15g} to {numbers.most:.15g}, sum {numbers.total:.15g}"
    summary += f", mean {numbers.mean:.7g}"
    if numbers.deviation is not None:
        summary += f", deviation {numbers.deviation:.5g}"
    if not numbers.outliers:
        return [summary]
    at_least = "" if numbers.is_outliers_exact else "at least "
    farthest = ", ".join(f"{each.value:.15g} at {each.place}" for each in numbers.farthest)
    return [summary, f"{at_least}{counted(numbers.outliers, 'outlier')} (farthest: {farthest})"]


def _timeline(name: str, timeline: Timeline) -> str:
    return f"- {name} by {timeline.unit}: {_counts(timeline.counts)}"


def _counts(counts: Iterable[Count]) -> str:
    return ", ".join(f"{one_line(each.value) or '(empty)'} ({each.count})" for each in counts)
