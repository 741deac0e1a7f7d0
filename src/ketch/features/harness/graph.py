"""A harness as it is declared, and the order that its steps give."""

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from ketch.text import did_you_mean

MAX_ROUNDS = 3
MAX_STEPS = 100
INPUT, ITEM = "input", "item"
VARIABLE = re.compile(r"(?<![$\\])\{\{\s*([\w-]+)\s*\}\}")
Text = Annotated[str, Meta(min_length=1, max_length=50_000)]
_ID = re.compile(r"[a-z0-9][a-z0-9_-]{0,29}")


class _Declared(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Review(_Declared, frozen=True):
    agent: Text
    prompt: Text
    model: Text | None = None
    rounds: Annotated[int, Meta(ge=1, le=MAX_ROUNDS)] = MAX_ROUNDS


class Files(_Declared, frozen=True):
    glob: Text


class Step(_Declared, frozen=True, kw_only=True):
    id: str
    agent: Text = "general-purpose"
    prompt: Text
    model: Text | None = None
    needs: list[str] = []
    # The items, the files, or the step (or `input`) whose output lists the items.
    for_each: list[str] | Files | str | None = None
    # With it, that many agents share the items. Without it, each item has an agent.
    workers: Annotated[int, Meta(ge=1, le=64)] | None = None
    # The steps that this one chooses among.
    route: list[str] = []
    review_until: Review | None = None
    plan_approval: bool = False
    isolation: Literal["worktree"] | None = None
    retries: Annotated[int, Meta(ge=0, le=5)] = 1

    @property
    def source(self) -> str | None:
        """The step that lists its items."""
        return self.for_each if isinstance(self.for_each, str) and self.for_each != INPUT else None

    @property
    def prompts(self) -> list[str]:
        return [self.prompt, *([self.review_until.prompt] if self.review_until else [])]


class Harness(msgspec.Struct, frozen=True):
    name: str
    description: str
    # The orchestrator skill's text.
    guidance: str
    path: Path
    steps: list[Step]
    is_for_model: bool = True

    def needs(self, step: Step) -> list[str]:
        """Those that it names, the one that lists its items, and any that may route to it."""
        implied = [step.source] if step.source else []
        implied += [each.id for each in self.routers(step)]
        return list(dict.fromkeys([*step.needs, *implied]))

    def routers(self, step: Step) -> list[Step]:
        return [each for each in self.steps if step.id in each.route]

    def gives_list(self, step: Step) -> bool:
        return any(each.source == step.id for each in self.steps)

    def last_steps(self) -> list[Step]:
        needed = {each for step in self.steps for each in self.needs(step)}
        return [step for step in self.steps if step.id not in needed]

    def stages(self) -> list[list[Step]]:
        """Each has the steps that need only those of earlier ones. A cycle raises CycleError."""
        sorter = TopologicalSorter({step.id: self.needs(step) for step in self.steps})
        sorter.prepare()
        stages = []
        while ready := sorter.get_ready():
            stages.append([step for step in self.steps if step.id in ready])
            sorter.done(*ready)
        return stages

    def faults(self) -> list[str]:
        """Those that show in the graph alone."""
        found = [f"The step {s.id}: {fault}" for s in self.steps for fault in self._faults_of(s)]
        if found:
            return list(dict.fromkeys(found))
        try:
            stages = self.stages()
        except CycleError as error:
            circle = " -> ".join(reversed(error.args[1]))
            advice = "For a loop, use review_until."
            return [f"There is a cycle, in which each needs the next: {circle}. {advice}"]
        return list(self._unknown_variables(stages))

    def _faults_of(self, step: Step) -> Iterator[str]:
        ids = [each.id for each in self.steps]
        if not _ID.fullmatch(step.id) or step.id in (INPUT, ITEM):
            yield "an id is up to 30 small letters, digits, - and _, and neither input nor item."
        if ids.count(step.id) > 1:
            yield "two steps have that id."
        for other in (*self.needs(step), *step.route):
            if other not in ids:
                yield f"there is no step {other}.{did_you_mean(other, ids)}"
        if step.for_each is None and step.workers:
            yield "workers needs for_each."
        if step.for_each is not None and (step.route or step.plan_approval):
            yield "with for_each it can have neither route nor plan_approval."
        if step.route and self.gives_list(step):
            yield "it cannot both route and list another step's items."

    def _unknown_variables(self, stages: list[list[Step]]) -> Iterator[str]:
        before: dict[str, set[str]] = {}
        for step in (step for stage in stages for step in stage):
            needs = self.needs(step)
            before[step.id] = {each for need in needs for each in (need, *before[need])}
            known = [INPUT, *([] if step.for_each is None else [ITEM]), *sorted(before[step.id])]
            for name in dict.fromkeys(VARIABLE.findall("\n".join(step.prompts))):
                if name not in known:
                    advice = f"It can use {', '.join(known)}."
                    yield f"The step {step.id}: {{{{{name}}}}} stands for nothing. {advice}"
