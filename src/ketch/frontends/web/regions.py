"""The parts of the page around the transcript. Each is sent whole when it has changed."""

import asyncio
from typing import get_args

from markupsafe import Markup

from ketch.config.settings import PermissionMode
from ketch.frontends.server.hosting import Hosted
from ketch.frontends.server.hub import Hub, Summary
from ketch.frontends.web.rendering import render
from ketch.frontends.web.spending import Spending
from ketch.frontends.web.views import View

LISTED_SESSIONS = 200
LISTED_TASKS = 300


async def of_session(hub: Hub, hosted: Hosted, view: View, obstacle: str = "") -> dict[str, Markup]:
    """An `obstacle` is why it cannot be opened here."""
    is_open = hosted.is_open
    entries = hosted.session.runtime.conversation.entries[:] if is_open else []
    values = {
        "title": (await hub.record(hosted.id)).title,
        "status": view.status if is_open else None,
        "modes": get_args(PermissionMode),
        "request": hosted.request,
        "obstacle": obstacle,
        "is_busy": hosted.is_busy,
        "queued": view.transcript.queued[:],
        "progress": view.progress,
        "activity": dict(view.activity),
        "listed_tasks": LISTED_TASKS,
    }

    def rendered() -> dict[str, Markup]:
        names = ("heading", "controls", "request", "activity", "tasks", "team")
        regions = {name: render(f"regions/{name}.html", **values) for name in names}
        return regions | {"cost": render("regions/cost.html", spent=Spending.of(entries), **values)}

    return await asyncio.to_thread(rendered)


async def sidebar(hub: Hub, current: str) -> Markup:
    sessions: list[Summary] = await hub.listing(LISTED_SESSIONS)
    if all(each.id != current for each in sessions):
        sessions.insert(0, hub.summary(await hub.record(current)))
    return await asyncio.to_thread(
        render, "regions/sessions.html", sessions=sessions, current=current
    )
