"""Lists of agents and skills, for people and for scripts."""

import re
from typing import Literal

import msgspec

from ketch.config.guide_folders import Scope
from ketch.config.rules import Rule
from ketch.config.settings import PermissionMode
from ketch.features.guides.agents import Agent
from ketch.features.guides.reading import Found
from ketch.features.guides.skills import Skill
from ketch.text import columns, one_line, well_formed


class Row(msgspec.Struct, frozen=True):
    name: str
    description: str
    source: Scope
    path: str
    # None is every tool.
    tools: list[str] | None


class AgentRow(Row, frozen=True):
    disallowed_tools: list[str]
    model: str | None
    permission_mode: PermissionMode | None
    asks_before_edits: bool
    is_delegate: bool


class SkillRow(Row, frozen=True):
    kind: Literal["skill", "command"]
    model_may_load: bool


class Report(msgspec.Struct, frozen=True):
    rows: list[AgentRow] | list[SkillRow]
    problems: list[str]

    def as_table(self) -> str:
        lines: list[list[str]] = []
        for heading, rows in self._groups().items():
            if lines:
                lines.append(["", "", ""])
            lines.append([heading, "From", "Description"])
            lines += [[row.name, row.source, one_line(row.description, 80)] for row in rows]
        return columns(lines, left=3)

    def as_markdown(self) -> str:
        tables = [_markdown_table(heading, rows) for heading, rows in self._groups().items()]
        return "\n\n".join([*tables, *map(_escaped, self.problems)])

    def _groups(self) -> dict[str, list[Row]]:
        """By the heading of their first column."""
        groups: dict[str, list[Row]] = {"Name": []}
        for row in self.rows:
            is_delegate = isinstance(row, AgentRow) and row.is_delegate
            groups.setdefault("Delegate" if is_delegate else "Name", []).append(row)
        return groups


def of_agents(found: Found[Agent]) -> Report:
    rows = [
        AgentRow(
            name=agent.name,
            description=agent.description,
            source=agent.scope,
            path=well_formed(str(agent.path)),
            tools=_forms(agent.limit.only),
            disallowed_tools=_forms(agent.limit.refused) or [],
            model=agent.model,
            permission_mode=agent.mode,
            asks_before_edits=any(rule.names("Edit") for rule in agent.limit.asked),
            is_delegate=agent.is_delegate,
        )
        for agent in found.usable.values()
    ]
    return Report(rows, found.problems)


def of_skills(skills: Found[Skill], templates: Found[Skill]) -> Report:
    rows = [_skill_row(skill, "skill") for skill in skills.usable.values()]
    rows += [_skill_row(template, "command") for template in templates.usable.values()]
    return Report(rows, skills.problems + templates.problems)


def _skill_row(skill: Skill, kind: Literal["skill", "command"]) -> SkillRow:
    return SkillRow(
        name=skill.name,
        description=skill.description,
        source=skill.scope,
        path=well_formed(str(skill.path)),
        tools=_forms(skill.only_tools),
        kind=kind,
        model_may_load=kind == "skill" and skill.is_for_model,
    )


def _markdown_table(heading: str, rows: list[Row]) -> str:
    lines = [f"| {heading} | From | Description |", "|---|---|---|"]
    for row in rows:
        description = _escaped(one_line(row.description, 200))
        lines.append(f"| `{row.name}` | {row.source} | {description} |")
    return "\n".join(lines)


def _forms(rules: list[Rule] | None) -> list[str] | None:
    return None if rules is None else [rule.short_form for rule in rules]


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|#~&]", r"\\\g<0>", text)
