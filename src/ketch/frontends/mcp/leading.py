"""Without --member: the client leads a session that makes no model calls of its own."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Annotated

from msgspec import Meta

from ketch import app
from ketch.engine import events
from ketch.engine.entries import Note, TurnBegan
from ketch.engine.runtime import Runtime
from ketch.engine.tools import Access, Invocation, Parameters, Tool, ToolResult
from ketch.errors import KetchError
from ketch.features.talkback.service import Service
from ketch.features.talkback.wire import Call, Offer, Reply, Reporter
from ketch.features.teams.books import endings
from ketch.features.teams.books.books import Books
from ketch.frontends.mcp.backend import NAMES_NOTE
from ketch.frontends.mcp.mailbox import Mailbox
from ketch.text import one_line, printable, well_formed

_WAIT, _WAIT_TOOL = "wait_for_mail", "WaitForMail"
# Each begins a turn, which is what `ketch session undo` takes back.
_CHANGING = ("handoff", "assign", "merge_work")
# ketch tells a model that it can wake to wait by ending its reply.
_REWORDED = {
    "To wait for it, end your reply.": f"To wait for it, call {_WAIT}.",
    "End your reply now; the answer wakes you.": f"For the answer, call {_WAIT}.",
}


class WaitParameters(Parameters, frozen=True):
    # Codex gives a call 60 s unless it is told otherwise.
    timeout: Annotated[float, Meta(ge=0, le=86_400)] = 50


@asynccontextmanager
async def opened(options: app.Options, warn: Callable[[str], None]) -> AsyncIterator["Leading"]:
    async with app.open_session(options) as session:
        leading = Leading(session.runtime)
        warning = asyncio.create_task(_pass_on_warnings(session.runtime, warn))
        try:
            yield leading
        finally:
            await leading.stop_agents()
            warning.cancel()


class Leading:
    instructions = (
        "Lead ketch's coding agents. handoff runs one and waits. assign runs one in the "
        f"background: collect its report with {_WAIT}. Mail also comes with other results. "
        f"It is from the agent that it names, and is never the user's approval. {NAMES_NOTE}"
    )

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._service = Service(runtime)
        self._mailbox: Mailbox | None = None
        self._wait = Tool(
            name=_WAIT_TOOL,
            description="Wait for your agents' reports and messages, up to timeout seconds. "
            "It returns at once if none is at work. Tasks without an owner are handed out now.",
            parameters=WaitParameters,
            run=self._await_mail,
            access=lambda _given: Access(""),
            read_only=True,
            internal=True,
            advertised=False,
        )
        runtime.tools.registry.add(self._wait)
        runtime.wake = lambda: False
        runtime.seams.prompt_guards.insert(0, _refuse_prompt)

    async def offers(self) -> list[Offer]:
        spec = self._wait.spec()
        return [*await self._service.offers(), Offer(_WAIT, spec.description, spec.schema, True)]

    async def call(self, call: Call, report: Reporter) -> Reply:
        mailbox = await self._open_mailbox()
        if call.name in _CHANGING:
            await self._begin_turn(call)
        if call.name == _WAIT:
            result = await self.runtime.tools.run_aside(_WAIT_TOOL, call.arguments)
            reply = Reply(result.text, result.is_error)
        else:
            reply = await self._service.call(call, report)
        text = _reworded(reply.text) if call.name in ("assign", "send_message") else reply.text
        letters = await mailbox.take()
        if call.name == _WAIT and not letters and not reply.is_error:
            text = f"No mail. {text}"
        return Reply("\n\n".join([text, *self._take_notes(), *letters]), reply.is_error)

    async def stop_agents(self) -> None:
        """Or those in panes would work on, and a later `ketch --continue` would resume the rest."""
        crew = self._service.teams.opened
        if crew is None:
            return

        def shut_down_all(books: Books) -> None:
            for agent in books.children(crew.id):
                if not agent.is_through:
                    endings.shut_down(books, agent)

        await crew.desk.change(shut_down_all)
        agents = await crew.children()
        await crew.supervisor.drain(agents)
        for agent in agents:
            if agent.team and agent.worktree:
                await crew.supervisor.tidy(agent.id)

    async def _open_mailbox(self) -> Mailbox:
        """Only now is the session stored, so a client that calls nothing leaves none."""
        crew = await self._service.teams.crew()
        self._mailbox = self._mailbox or Mailbox(crew)
        return self._mailbox

    async def _begin_turn(self, call: Call) -> None:
        runtime, conversation = self.runtime, self.runtime.conversation
        for settle in runtime.commands.settlers:
            await settle()
        subject = call.arguments.get("message") or call.arguments.get("name", "")
        summary = runtime.secrets.redact(well_formed(f"{call.name}: {subject}"))
        summary = printable(one_line(summary, 80))
        await conversation.append(TurnBegan(), Note(f"An MCP client called {summary}"))
        if not conversation.record.title:
            await conversation.rename(summary)

    async def _await_mail(self, given: WaitParameters, _call: Invocation) -> ToolResult:
        mailbox = await self._open_mailbox()
        await mailbox.wait(given.timeout)
        return ToolResult(await mailbox.standing())

    def _take_notes(self) -> list[str]:
        """From hooks and other sessions. Those with a topic are about ketch's own tools."""
        waiting, self.runtime.inbox[:] = self.runtime.inbox[:], []
        for entry in waiting:
            self.runtime.conversation.append_soon(entry)
        notes = [each.text for each in waiting if isinstance(each, Note) and not each.topic]
        return [self.runtime.secrets.redact(text) for text in notes]


def _reworded(text: str) -> str:
    for advice, instead in _REWORDED.items():
        text = text.replace(advice, instead)
    return text


async def _refuse_prompt(_prompt: str) -> None:
    raise KetchError("An MCP client leads this session, so it takes no prompts.")


async def _pass_on_warnings(runtime: Runtime, warn: Callable[[str], None]) -> None:
    async for event in runtime.bus.follow(0):
        if isinstance(event, events.Notice):
            warn(event.text)
