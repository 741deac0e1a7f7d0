"""What an analysis gives, for programs and as Markdown."""

from collections import Counter
from typing import Literal

import msgspec

from ketch.features.analysis.costing import Estimate
from ketch.features.analysis.kinds import Kind
from ketch.features.analysis.numbers import showing
from ketch.features.analysis.numbers.results import Statistics
from ketch.features.analysis.problems import Problem
from ketch.features.analysis.request import Focus
from ketch.text import counted, dollars, human_size

_PROBLEMS_SHOWN = 100


class PartRow(msgspec.Struct):
    type: Kind
    # Each is FILE:FIRST-LAST.
    places: list[str]
    size: int
    # One that is kept was read by an earlier run.
    state: Literal["unread", "read", "kept", "failed"]


class Report(msgspec.Struct):
    question: str
    focus: Focus
    # By agent.
    models: dict[str, str]
    parts: list[PartRow]
    expected: Estimate
    files: int = 0
    size: int = 0
    budget_usd: float | None = None
    # None in a dry run.
    answer: str | None = None
    statistics: list[Statistics] = []
    problems: list[Problem] = []
    calls: int = 0
    cost_usd: float | None = 0

    @property
    def has_failures(self) -> bool:
        return any(part.state == "failed" for part in self.parts)


def as_markdown(report: Report, most_parts: int | None = None) -> str:
    if report.answer is None:
        return "\n\n".join([_plan(report, most_parts), *_problems(report), _forecast(report)])
    sections = [report.answer, *_problems(report)]
    if report.statistics:
        sections.append("## Computed over the whole input")
        sections += map(showing.as_markdown, report.statistics)
    spent = f"{counted(report.calls, 'model call')}, {dollars(report.cost_usd)}."
    return "\n\n".join([*sections, f"{_overview(report)} {spent}"])


def _overview(report: Report) -> str:
    states = Counter(part.state for part in report.parts)
    text = f"{counted(report.files, 'file')}, {human_size(report.size)}"
    text += f", {counted(len(report.parts), 'part')}"
    if states["kept"]:
        text += f", {states['kept']} kept from an earlier run"
    if states["failed"]:
        text += f", {states['failed']} failed"
    return text + "."


def _plan(report: Report, most_parts: int | None) -> str:
    lines = []
    for number, part in enumerate(report.parts[:most_parts], 1):
        kept = ", kept" if part.state == "kept" else ""
        places = ", ".join(part.places)
        lines.append(f"{number}. {places} ({part.type}, {human_size(part.size)}{kept})")
    if len(report.parts) > len(lines):
        lines.append(f"… and {len(report.parts) - len(lines)} more")
    return "\n".join(lines)


def _forecast(report: Report) -> str:
    models = ", ".join(f"{agent}: {model}" for agent, model in report.models.items())
    text = f"{_overview(report)} Expected: {report.expected}.\nModels: {models}."
    if report.budget_usd is not None and (report.expected.cost_usd or 0) > report.budget_usd:
        text += f"\nThat is over the budget of ${report.budget_usd:g}."
    return text


def _problems(report: Report) -> list[str]:
    lines = [f"- {problem}" for problem in report.problems[:_PROBLEMS_SHOWN]]
    if len(report.problems) > len(lines):
        lines.append(f"- {len(report.problems) - len(lines)} more, which --json lists")
    return ["## Left out or in doubt", "\n".join(lines)] if lines else []
