"""What is wrong with a harness, and what it looks like."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from pathlib import Path

import msgspec

from ketch.config.layers import Configuration
from ketch.engine.runtime import AgentProfile
from ketch.errors import UsageError
from ketch.features.harness import loading
from ketch.features.harness.graph import Files, Harness, Step
from ketch.text import columns, one_line, well_formed

FindAgent = Callable[[str], Awaitable[AgentProfile]]
# What is left of a template. "Find the TODO comments" is none.
_PLACEHOLDER = re.compile(
    r"(?m)^\W*(?:TODO|TBD|FIXME)\s*(?::.*)?$|[\[<](?:TODO|TBD|PLACEHOLDER|INSERT|YOUR)\b[^\]>\n]*[\]>]"
    r"|(?i:lorem ipsum|[\[<](?:placeholder|fill in|describe )[^\]>\n]*[\]>])"
)


class Report(msgspec.Struct, frozen=True):
    name: str
    path: str
    description: str = ""
    # With any, it does not run.
    errors: list[str] = []
    placeholders: list[str] = []
    graph: str = ""

    @property
    def problems(self) -> list[str]:
        return [*self.errors, *self.placeholders]

    def __str__(self) -> str:
        verdict = [f"- {each}" for each in self.problems] or ["No problems."]
        return "\n".join(filter(None, [f"{self.name} ({self.path})", self.graph, *verdict]))


async def errors_in(harness: Harness, find_agent: FindAgent) -> list[str]:
    errors = harness.faults()
    for name, step in _agents_of(harness).items():
        try:
            await find_agent(name)
        except UsageError as error:
            errors.append(f"The step {step}: {error}")
    return errors


async def check(config: Configuration, path: Path, find_agent: FindAgent) -> Report:
    name, shown = path.parent.name.lower(), well_formed(str(path))
    try:
        harness = await asyncio.to_thread(loading.load, config, path)
    except UsageError as error:
        return Report(name, shown, errors=[well_formed(str(error))])
    errors = await errors_in(harness, find_agent)
    texts = {"SKILL.md": f"{harness.description}\n{harness.guidance}"}
    texts |= {f"The step {step.id}": "\n".join(step.prompts) for step in harness.steps}
    for agent in [] if errors else _agents_of(harness):
        texts[f"The agent {agent}"] = (await find_agent(agent)).prompt
    found = {where: _PLACEHOLDER.search(text) for where, text in texts.items()}
    left = [f"{where} has a placeholder: {one_line(m[0], 60)}" for where, m in found.items() if m]
    graph = "" if harness.faults() else drawn(harness)
    return Report(name, shown, harness.description, errors, left, graph)


async def check_all(config: Configuration, name: str, find_agent: FindAgent) -> list[Report]:
    """The one named, or all."""
    paths = await asyncio.to_thread(loading.files, config)
    if name and name.lower() not in paths:
        await asyncio.to_thread(loading.named, config, name)  # which says what there is
    chosen = [paths[name.lower()]] if name else list(paths.values())
    return [await check(config, path, find_agent) for path in chosen]


def listing(reports: list[Report]) -> str:
    rows = [
        [r.name, "broken" if r.errors else "ready", one_line(r.description, 90)] for r in reports
    ]
    return (
        columns([["Harness", "State", "Description"], *rows], left=3) if rows else "No harnesses."
    )


def drawn(harness: Harness) -> str:
    """From the top down. Steps that are joined on the left may run together."""
    rows: list[list[str]] = []
    for stage in harness.stages():
        rows += [["  ▼", "", ""]] if rows else []
        joints = ["●─"] if len(stage) == 1 else ["┌─", *["├─"] * (len(stage) - 2), "└─"]
        for joint, step in zip(joints, stage, strict=True):
            rows.append([f"  {joint} {step.id}", step.agent, "; ".join(_traits(harness, step))])
    return columns(rows, left=3)


def _traits(harness: Harness, step: Step) -> list[str]:
    traits = [f"after {', '.join(step.needs)}"] if step.needs else []
    traits += [f"if {each.id} picks it" for each in harness.routers(step)]
    if (items := step.for_each) is not None:
        source = items.glob if isinstance(items, Files) else items
        among = f"{len(source)} items" if isinstance(source, list) else source
        traits.append(
            f"for each of {among}" + (f", by {step.workers} workers" if step.workers else "")
        )
    if review := step.review_until:
        traits.append(f"reviewed by {review.agent}, up to {review.rounds} times")
    traits += ["picks among the next"] if step.route else []
    traits += ["you approve it"] if step.plan_approval else []
    return traits + (["in a worktree"] if step.isolation else [])


def _agents_of(harness: Harness) -> dict[str, str]:
    """Each, with a step that has it."""
    parts = ((step, part) for step in harness.steps for part in (step, step.review_until) if part)
    return {part.agent: step.id for step, part in parts}
