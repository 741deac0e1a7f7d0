"""A session's lead and its agents, each seen as a terminal that takes input and gives output."""

import re
from collections.abc import Iterable, Iterator

import msgspec
from starlette.exceptions import HTTPException

from ketch import events
from ketch.engine import replay
from ketch.engine.events import MAIN_AGENT
from ketch.engine.profiles import OWN_PROVIDER
from ketch.engine.status import AgentStatus
from ketch.features.teams.feature import Teams
from ketch.frontends.http_api.bodies import Terminal, TerminalStatus
from ketch.frontends.server.hosting import Hosted
from ketch.frontends.server.hub import Hub
from ketch.text import one_line

_MESSAGES = 200


class Found(msgspec.Struct, frozen=True):
    hosted: Hosted
    # None for the lead.
    agent: AgentStatus | None = None

    @property
    def id(self) -> str:
        return self.agent.session_id if self.agent else self.hosted.id

    @property
    def request(self) -> events.Request | None:
        request, address = self.hosted.request, self.agent.id if self.agent else MAIN_AGENT
        return request if request and request.agent == address else None


async def find(hub: Hub, terminal_id: str) -> Found:
    """An agent's id is that of its own conversation, whose ancestor is the session."""
    root = terminal_id
    while re.fullmatch(r"[0-9a-f]{32}", root) and (record := await hub.ledger.get(root)):
        if record.parent_id is None:
            hosted = await hub.opened(root)
            if root == terminal_id:
                return Found(hosted)
            if found := [each for each in await all_of(hosted) if each.id == terminal_id]:
                return found[0]
        root = record.parent_id or ""
    raise HTTPException(404, f"This project has no terminal {one_line(terminal_id, 40)}.")


async def all_of(hosted: Hosted) -> list[Found]:
    agents = (await hosted.session.status()).agents
    return [Found(hosted), *(Found(hosted, agent) for agent in agents)]


def teams_of(hosted: Hosted) -> Teams:
    teams: Teams = hosted.session.runtime.services[Teams]
    return teams


async def describe(hub: Hub, found: Found) -> Terminal:
    runtime, agent = found.hosted.session.runtime, found.agent
    provider: str | None
    if agent is None:
        name = profile = runtime.persona.name or MAIN_AGENT
        provider = runtime.persona.program.provider if runtime.persona.program else None
        status, error = await _status_of_lead(hub, found.hosted)
    else:
        name, profile = agent.id, agent.type
        listed = await runtime.seams.list_agents() if runtime.seams.list_agents else []
        provider = next((each.provider for each in listed if each.name == profile), None)
        status, error = _status_of_agent(agent)
    return Terminal(
        id=found.id,
        name=name,
        session_name=found.hosted.id,
        provider=provider or OWN_PROVIDER,
        agent_profile=profile,
        status="waiting_user_answer" if found.request else status,
        error=error,
        request=found.request,
    )


async def last_reply(hub: Hub, terminal_id: str) -> str:
    stored = await replay.stored_events(hub.ledger, terminal_id, _MESSAGES)
    replies = (each.text for each in reversed(stored) if isinstance(each, events.ReplyFinished))
    return next(filter(None, replies), "")


async def conversation(hub: Hub, terminal_id: str) -> str:
    return "\n\n".join(_paragraphs(await replay.stored_events(hub.ledger, terminal_id, _MESSAGES)))


def _paragraphs(stored: Iterable[events.Event]) -> Iterator[str]:
    for event in stored:
        match event:
            case events.TurnStarted():
                yield f"> {event.prompt}"
            case events.MailReceived():
                yield f"Mail from {event.sender}: {event.text}"
            case events.ReplyFinished() if event.text:
                yield event.text
            case events.ToolStarted():
                yield f"{event.tool}({one_line(event.summary, 200)})"


async def _status_of_lead(hub: Hub, hosted: Hosted) -> tuple[TerminalStatus, str | None]:
    crew = teams_of(hosted).opened
    has_mail = crew is not None and await crew.desk.read(lambda b: b.mail.would_wake(hosted.id))
    result = hosted.result
    # Mail is about to start a turn, unless the last was cancelled or has failed.
    if hosted.is_busy or (has_mail and (result is None or result.outcome == "done")):
        return "processing", None
    if result is None:  # it has had no turn under this server
        last = (await replay.stored_events(hub.ledger, hosted.id, 1))[-1:]
        return "completed" if last and isinstance(last[0], events.ReplyFinished) else "idle", None
    return _status_after(result.outcome, result.error)


def _status_of_agent(agent: AgentStatus) -> tuple[TerminalStatus, str | None]:
    if agent.status in ("working", "waiting"):
        return "processing", None
    if agent.status == "failed":
        return "error", agent.detail
    if agent.receipt is None:
        return "idle", None
    return _status_after(agent.receipt.outcome, agent.receipt.error)


def _status_after(outcome: str, error: str | None) -> tuple[TerminalStatus, str | None]:
    if outcome == "interrupted":
        return "idle", None
    return ("completed", None) if outcome == "done" else ("error", error)
