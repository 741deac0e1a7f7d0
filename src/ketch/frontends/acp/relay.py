"""Tell the editor what a session has done, once and in order."""

import asyncio
from collections.abc import Mapping
from contextlib import aclosing
from pathlib import Path

from acp import Client, schema

from ketch import events
from ketch.api import Session
from ketch.engine.status import Status
from ketch.engine.workspace import Workspace
from ketch.frontends.acp import controls, transcript

StateUpdate = (
    schema.AgentPlanUpdate
    | schema.AvailableCommandsUpdate
    | schema.ConfigOptionUpdate
    | schema.CurrentModeUpdate
    | schema.SessionInfoUpdate
    | schema.UsageUpdate
)


class Relay:
    def __init__(
        self, client: Client, session: Session, workspace: Workspace, models: Mapping[str, str]
    ) -> None:
        self._client = client
        self._session = session
        self._workspace = workspace
        self._models = models
        self._transcript = transcript.Transcript(self.folder_of)
        self._worktrees: dict[str, Path] = {}
        self._seq = 0
        self._in_order = asyncio.Lock()
        # The latest of each kind, which need not be sent again.
        self._states: dict[type, StateUpdate] = {schema.AgentPlanUpdate: _plan(None)}

    def folder_of(self, agent: str) -> Path:
        return self._worktrees.get(agent, self._workspace.cwd)

    def options(self) -> list[controls.Option]:
        return controls.options(self._session.mode, self._session.model, self._models)

    async def send(self, update: transcript.Update | StateUpdate) -> None:
        await self._client.session_update(self._session.id, update)

    async def catch_up(self, seq: int) -> None:
        """What happened between prompts goes with the next, when every editor is showing it."""
        async with self._in_order, aclosing(self._session.events(self._seq)) as following:
            while self._seq < seq and (event := await anext(following, None)):
                self._seq = event.seq
                await self._pass_on(event)

    async def replay(self) -> None:
        history = await asyncio.to_thread(list, self._session.history())
        self._states = {schema.AgentPlanUpdate: _plan(None)}
        for event in history:
            for update in self._transcript.replayed(event):
                await self.send(update)
        await self.send_status()

    async def end_calls(self) -> None:
        for update in self._transcript.abandoned():
            await self.send(update)

    async def send_commands(self) -> None:
        await self._send_if_new(controls.commands(await self._session.commands()))

    async def send_controls(self) -> None:
        await self._send_if_new(schema.CurrentModeUpdate(current_mode_id=self._session.mode))
        await self._send_if_new(schema.ConfigOptionUpdate(config_options=self.options()))

    async def send_status(self) -> None:
        status = await self._session.status()
        self._worktrees = {each.id: Path(each.worktree) for each in status.agents if each.worktree}
        await self._send_if_new(_plan(status))
        if status.title:
            await self._send_if_new(schema.SessionInfoUpdate(title=status.title))
        if status.context_window:
            await self._send_if_new(_usage(status, status.context_window))

    async def _pass_on(self, event: events.Event) -> None:
        for update in self._transcript.live(event):
            await self.send(update)
        if isinstance(event, events.ModeChanged | events.ModelChanged):
            await self.send_controls()
        elif isinstance(event, events.TeamChanged | events.ReplyFinished):
            await self.send_status()

    async def _send_if_new(self, update: StateUpdate) -> None:
        if self._states.get(type(update)) != update:
            self._states[type(update)] = update
            await self.send(update)


def _plan(status: Status | None) -> schema.AgentPlanUpdate:
    entries = [
        schema.PlanEntry(
            content=f"{task.subject} ({task.owner})" if task.team and task.owner else task.subject,
            priority="medium",
            status=task.status,
        )
        for task in (status.tasks if status else [])
        if task.status != "deleted"
    ]
    return schema.AgentPlanUpdate(entries=entries)


def _usage(status: Status, window: int) -> schema.UsageUpdate:
    cost = None if status.cost_usd is None else schema.Cost(amount=status.cost_usd, currency="USD")
    return schema.UsageUpdate(used=status.context_tokens, size=window, cost=cost)
