"""What the browser reads: the page, its stream, and the parts that it fetches on demand."""

import asyncio
import re

from sse_starlette import EventSourceResponse
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from ketch import events
from ketch.engine import replay
from ketch.frontends.server.hosting import Hosted
from ketch.frontends.server.hub import Hub
from ketch.frontends.web import markup, regions, rendering, updates
from ketch.frontends.web.login import Logins, theme_of
from ketch.frontends.web.transcript import Transcript
from ketch.frontends.web.views import PAGE_MESSAGES, Views
from ketch.text import well_formed


class Pages:
    def __init__(self, hub: Hub, views: Views, logins: Logins) -> None:
        self._hub = hub
        self._views = views
        self._logins = logins

    async def home(self, _request: Request) -> Response:
        """An empty session is not stored, so this changes nothing."""
        hosted = await self._hub.create()
        return RedirectResponse(f"/s/{hosted.id}", 303)

    async def session(self, request: Request) -> Response:
        """It does not wait for the session to open. Its stream does that."""
        hub, theme = self._hub, theme_of(request)
        try:
            await hub.record(request.path_params["id"])
        except HTTPException as error:
            return HTMLResponse(rendering.render("missing.html", theme=theme), error.status_code)
        hosted = await hub.find(request.path_params["id"])
        view = await self._views.current(hosted)
        values = {
            "position": view.position,
            "transcript": await asyncio.to_thread(updates.transcript_html, view),
            "regions": await regions.of_session(hub, hosted, view)
            | {"sessions": await regions.sidebar(hub, hosted.id)},
            "project": well_formed(hub.config.paths.project.name),
        }
        return HTMLResponse(rendering.render("page.html", id=hosted.id, theme=theme, **values))

    async def stream(self, request: Request) -> Response:
        hosted = await self._hub.find(request.path_params["id"])
        position = request.headers.get("last-event-id") or request.query_params.get("after", "")
        position = position if re.fullmatch(r"[\w.]{1,40}", position, re.ASCII) else ""
        stream = updates.Stream(self._hub, self._views, hosted, position)
        chunks = stream.chunks(lambda: self._logins.is_logged_in(request))
        return EventSourceResponse(chunks, sep="\n")

    async def earlier(self, request: Request) -> Response:
        hosted = await self._hub.find(request.path_params["id"])
        cursor = re.fullmatch(r"(item|entry)-([0-9]{1,9})", request.query_params.get("before", ""))
        if cursor is None:
            raise HTTPException(400, "before is the cursor that the page was given.")
        if cursor[1] == "item":
            view = await self._views.current(hosted)
            return HTMLResponse(await asyncio.to_thread(updates.earlier_html, view, int(cursor[2])))
        page = await replay.stored_page(self._hub.ledger, hosted.id, PAGE_MESSAGES, int(cursor[2]))
        button = rendering.render("earlier.html", cursor=page.start and f"entry-{page.start}")
        return HTMLResponse(button + await _stored_html(page.events))

    async def agent_transcript(self, request: Request) -> Response:
        hosted, agent = await self._agent(request)
        history = await hosted.session.history_of(agent.session_id, PAGE_MESSAGES * 2)
        if agent.status in ("working", "waiting"):  # a call that has no result yet is running
            history = [each for each in history if not replay.is_unknown_outcome(each)]
        html = await _stored_html(history)
        return HTMLResponse(rendering.render("agent.html", agent=agent, transcript=html))

    async def agent_diff(self, request: Request) -> Response:
        from ketch.features.teams import crew
        from ketch.features.teams.git import preview

        hosted, agent = await self._agent(request)
        runtime = hosted.session.runtime
        record = await crew.of(runtime).desk.read(lambda books: books.agents[agent.session_id])
        diff = await preview.unmerged_diff(runtime.workspace, runtime.config.paths, record)
        shown = await asyncio.to_thread(runtime.secrets.redact, diff)
        return HTMLResponse(await asyncio.to_thread(markup.diff, shown or "Nothing is unmerged."))

    async def _agent(self, request: Request) -> tuple[Hosted, events.AgentStatus]:
        hosted = await self._hub.opened(request.path_params["id"])
        for agent in (await hosted.session.status()).agents:
            if agent.session_id == request.path_params["agent"]:
                return hosted, agent
        raise HTTPException(404, "This session has no such agent.")


async def _stored_html(history: list[events.Event]) -> str:
    return await asyncio.to_thread(lambda: rendering.items_html(Transcript(history).items, False))
