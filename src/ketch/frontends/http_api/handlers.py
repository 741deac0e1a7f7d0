"""What each route does. Its docstring describes it in /openapi.json."""

import asyncio
import re

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from ketch import __version__, events
from ketch.config.paths import Paths, absolute
from ketch.engine import replay
from ketch.engine.opening import user_input
from ketch.errors import UsageError
from ketch.frontends import mentioning
from ketch.frontends.http_api import bodies, streaming
from ketch.frontends.server import messages
from ketch.frontends.server.hosting import Hosted
from ketch.frontends.server.hub import Hub
from ketch.llm.routing import Router
from ketch.text import one_line, printable, well_formed

_CREATED_KEY = "api.created"


async def health(_hub: Hub, _request: Request, _body: None) -> bodies.Health:
    """Whether the server is up. It needs no token."""
    return bodies.Health("ok")


async def status(hub: Hub, _request: Request, _body: None) -> bodies.ServerStatus:
    """What a new session starts with, and how many are open."""
    config = await hub.fresh_config()
    router = await asyncio.to_thread(Router.of, config)
    return bodies.ServerStatus(
        version=__version__,
        project=well_formed(str(config.paths.project)),
        model=router.resolve(config.settings.model).name,
        permission_mode=config.settings.permission_mode,
        open_sessions=sum(each.is_open for each in hub.hosted.values()),
        working_sessions=sum(each.is_busy for each in hub.hosted.values()),
    )


async def tools(hub: Hub, _request: Request, _body: None) -> bodies.Tools:
    """The tools that a new session has, those of MCP servers and plugins included."""
    hosted = await hub.create()
    try:
        registry = hosted.session.runtime.tools.registry
        await registry.load_all()
        specs = [*registry.specs(lean=False), *(tool.spec() for tool in registry.unlisted())]
        return bodies.Tools([bodies.ToolInfo(s.name, s.description, s.schema) for s in specs])
    finally:
        await hub.delete(hosted.id)


async def send_message(hub: Hub, _request: Request, body: bodies.Message) -> Response:
    """Run a turn. Its events follow, up to its result. It goes on if the client leaves."""
    user_input(events.Prompt(body.message, body.images))  # before anything is attached
    is_new = body.session_id is None
    hosted = await (hub.create() if body.session_id is None else hub.opened(body.session_id))
    try:
        mentioned = await mentioning.in_line(hosted.session, body.message if body.mentions else "")
        prompt = events.Prompt(body.message + mentioned.handover, body.images)
        files = list(dict.fromkeys([*body.attach, *mentioned.files]))
        after = await messages.deliver(hosted, prompt, files, body.steer)
    except (HTTPException, UsageError):
        if is_new:
            await hub.delete(hosted.id)
        raise
    after = 0 if is_new else after  # with what it said as it opened
    return streaming.response(hosted, after, lambda event: isinstance(event, events.Result))


async def list_sessions(hub: Hub, _request: Request, _body: None) -> bodies.Sessions:
    """The project's latest 1,000 sessions, those from the terminal too."""
    return bodies.Sessions(await hub.listing())


async def create_session(hub: Hub, _: Request, body: bodies.NewSession) -> bodies.SessionState:
    """Start an empty session."""
    given = {"model": body.model, "agent": body.agent, "permission_mode": body.permission_mode}
    if body.cwd is not None:
        given["cwd"] = await asyncio.to_thread(_folder_in, hub.config.paths, body.cwd)
    title = _title(body)
    return await _state(hub, await stored_session(hub, given, title))


async def stored_session(hub: Hub, given: dict[str, str | None], title: str = "") -> Hosted:
    hosted = await hub.create(**{key: value for key, value in given.items() if value is not None})
    conversation = hosted.session.runtime.conversation
    await conversation.rename(title)
    await conversation.remember(_CREATED_KEY, True)  # an empty one is otherwise not stored
    return hosted


async def get_session(hub: Hub, request: Request, _body: None) -> bodies.SessionState:
    """Its status, agents and tasks, and the request that waits, if one does."""
    return await _state(hub, await hub.opened(request.path_params["id"]))


async def change_session(
    hub: Hub, request: Request, body: bodies.SessionChange
) -> bodies.SessionState:
    """Rename it, or switch its model or its permission mode."""
    hosted, title = await hub.opened(request.path_params["id"]), _title(body)
    model = (body.model or "").strip()
    if model and (error := (await hosted.command(f"/model {model}")).error):
        raise HTTPException(400, error)
    if body.permission_mode is not None:
        hosted.session.send(events.SetMode(body.permission_mode))
    if title:
        await hosted.session.runtime.conversation.rename(title)
    return await _state(hub, hosted)


async def delete_session(hub: Hub, request: Request, _body: None) -> None:
    """Stop it, and delete it with its agents' conversations and its checkpoints."""
    await hub.delete(request.path_params["id"])


async def follow_events(hub: Hub, request: Request, _body: None) -> Response:
    """Its events with an id above `after`, or Last-Event-ID, and then new ones as they come."""
    written = request.headers.get("last-event-id", request.query_params.get("after"))
    after, follows = _number(written, "after"), request.query_params.get("follow", "true")
    if follows not in ("true", "false"):
        raise HTTPException(400, "follow is true or false.")
    hosted = await hub.find(request.path_params["id"])
    after = after or hosted.bus.starts_after
    if not hosted.bus.keeps_all_after(after):
        raise HTTPException(410, streaming.GONE)
    return streaming.response(hosted, after, lambda _event: False, follows == "true")


async def history(hub: Hub, request: Request, _body: None) -> bodies.History:
    """The stored conversation as events, a page at a time from its end."""
    before = _number(request.query_params.get("before"), "before")
    record = await hub.record(request.path_params["id"])
    page = await replay.stored_page(hub.ledger, record.id, messages=200, before=before)
    return bodies.History(page.events, page.start)


async def cancel(hub: Hub, request: Request, _body: None) -> None:
    """Stop the running turn, if there is one."""
    hosted = await hub.find(request.path_params["id"])
    if hosted.is_open:
        hosted.session.cancel()


async def answer(hub: Hub, request: Request, body: bodies.Decision) -> None:
    """Answer an approval, a plan or a question. The first answer counts."""
    hosted = await hub.find(request.path_params["id"])
    given = events.Answer(request.path_params["request_id"], **msgspec.structs.asdict(body))
    if not hosted.answer(given):
        raise HTTPException(404, "No such request is waiting. It may have been answered.")


async def run_command(
    hub: Hub, request: Request, body: bodies.CommandLine
) -> events.CommandFinished:
    """Run a slash command. If it asks something, that comes as an event."""
    finished = await (await hub.opened(request.path_params["id"])).command(body.line)
    if finished.is_usage_error:
        raise HTTPException(400, finished.error)
    return finished


async def _state(hub: Hub, hosted: Hosted) -> bodies.SessionState:
    now = await hosted.session.status()
    summary = hub.summary(await hub.record(hosted.id))
    facts = (summary.id, summary.title, summary.created, summary.updated, summary.state)
    return bodies.SessionState(*facts, now, hosted.request, hosted.bus.last_seq)


def _folder_in(paths: Paths, name: str) -> str:
    folder = absolute(name, paths.cwd) if "\0" not in name else None
    if folder is None or not folder.is_relative_to(paths.project):
        raise HTTPException(403, f"{one_line(name)} is outside the project.")
    if Paths.discover(folder, {}).project != paths.project:
        raise HTTPException(403, f"{one_line(name)} is a project of its own. Serve it from there.")
    return str(folder)


def _title(body: bodies.SessionChange) -> str:
    return one_line(printable(body.title or ""), 200)


def _number(written: str | None, name: str) -> int | None:
    if written is not None and not re.fullmatch(r"[0-9]{1,15}", written):
        raise HTTPException(400, f"{name} is a whole number, from 0 on.")
    return None if written is None else int(written)
