"""A worker's mode: never more than its parent's, and only reading until its plan is approved."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from ketch.config.settings import READING_MODES, PermissionMode
from ketch.engine.registry import ToolRegistry
from ketch.engine.tools import Invocation, ToolResult
from ketch.features.teams.books import turns
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.records import Agent
from ketch.features.teams.crew import Crew


def put_plans_to_lead(
    registry: ToolRegistry, propose: Callable[[Any, Invocation], Awaitable[ToolResult]]
) -> None:
    tools = registry.by_name
    del tools["EnterPlanMode"]
    tools["ExitPlanMode"] = msgspec.structs.replace(
        tools["ExitPlanMode"], description="Put your plan, in Markdown, to your lead.", run=propose
    )


class Rights:
    def __init__(self, crew: Crew, parents: PermissionMode) -> None:
        self._crew = crew
        self._runtime = runtime = crew.runtime
        self._parents = parents
        # Its session opens in the default mode, so any other is its agent file's.
        self._own = runtime.mode
        self._needs_plan = False
        put_plans_to_lead(runtime.tools.registry, self._propose)
        self._apply()

    @property
    def only_reads(self) -> bool:
        return self._runtime.mode in READING_MODES

    def follow(self, parents: PermissionMode) -> None:
        self._parents = parents
        self._apply()

    def take(self, me: Agent) -> None:
        self._needs_plan = me.needs_plan
        self._apply()

    def _apply(self) -> None:
        limits = {self._parents, self._own, "plan" if self._needs_plan else ""}
        narrowest = next((mode for mode in READING_MODES if mode in limits), self._parents)
        self._runtime.set_mode(narrowest)

    async def _propose(self, given: Any, _call: Invocation) -> ToolResult:
        def ask(books: Books) -> str:
            me = books.agents[self._crew.id]
            if not me.needs_plan:
                return "Nobody is to approve a plan. Go on, or end with the plan as your answer."
            turns.request_plan_approval(books, me, given.plan)
            return "Sent to your lead. End your reply now; the answer wakes you."

        return ToolResult(await self._crew.desk.change(ask))
