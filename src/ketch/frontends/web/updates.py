"""One tab's stream. An update has all that changed since the last, so a slow tab gets fewer."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable

import msgspec
from markupsafe import Markup
from starlette.exceptions import HTTPException

from ketch.errors import KetchError
from ketch.frontends.server.hosting import Hosted
from ketch.frontends.server.hub import Hub
from ketch.frontends.web import regions, rendering
from ketch.frontends.web.views import View, Views

PAGE_ITEMS = 80
_FRAME_SECONDS = 0.04
# For what other processes do, and for a login that has run out.
_LOOK_AGAIN_SECONDS = 10
_OBSTACLE_SECONDS = 2


class Update(msgspec.Struct, omit_defaults=True):
    # The whole transcript, or else each item that is new or has changed, by its index.
    transcript: str | None = None
    items: list[tuple[int, str]] = []
    # By name: a checksum, and the HTML.
    regions: dict[str, tuple[str, str]] = {}
    # The page should load this instead.
    go_to: str | None = None


def transcript_html(view: View) -> Markup:
    """Its latest items, after the button that fetches earlier ones."""
    return earlier_html(view, len(view.transcript.items))


def earlier_html(view: View, before: int) -> Markup:
    first = max(0, before - PAGE_ITEMS)
    cursor = f"item-{first}" if first else f"entry-{view.start}" if view.start else ""
    items = rendering.items_html(view.transcript.items[first:before])
    return rendering.render("earlier.html", cursor=cursor) + items


class Stream:
    def __init__(self, hub: Hub, views: Views, hosted: Hosted, position: str) -> None:
        self._hub = hub
        self._views = views
        self._hosted = hosted
        self._position = position
        self._sent: dict[str, Markup] = {}
        self._listing_changed = asyncio.Event()
        self._obstacle = ""
        self._stored_entries = -1
        self._shown: tuple[object, ...] = ()

    async def chunks(self, is_logged_in: Callable[[], bool]) -> AsyncIterator[bytes]:
        self._hub.listeners.add(self._listing_changed)
        self._listing_changed.set()
        try:
            with self._hosted.in_use():
                while is_logged_in():
                    began = time.monotonic()
                    update, cursor = await self._next()
                    took = time.monotonic() - began
                    if update != Update():
                        yield self._framed(update)
                    # So that one long reply cannot take up the server.
                    await asyncio.sleep(min(max(_FRAME_SECONDS, 3 * took), 1))
                    await self._wait_for_news(cursor)
        except HTTPException as error:
            # After any other, such as a server that stops, the page connects again.
            if error.status_code == 404:
                yield self._framed(Update(go_to="/"))
        else:
            yield self._framed(Update(go_to=f"/s/{self._hosted.id}"))  # by way of the login
        finally:
            self._hub.listeners.discard(self._listing_changed)

    async def _next(self) -> tuple[Update, int]:
        hosted, update = self._hosted, Update()
        await self._try_to_open()
        # Both come first, so that whatever happens while the view is read counts as news.
        may_differ = hosted.is_open or await self._has_grown()
        cursor = hosted.bus.last_seq
        view = await self._views.current(hosted)
        if may_differ:
            await self._add_transcript(update, view)
        shown = (view.status, hosted.request, hosted.is_busy, view.progress, self._obstacle)
        shown_now = (*shown, *view.transcript.queued, *view.activity.values())
        fresh = {}
        if shown_now != self._shown:
            self._shown = shown_now
            fresh = await regions.of_session(self._hub, hosted, view, self._obstacle)
            self._listing_changed.set()
        if self._listing_changed.is_set():
            self._listing_changed.clear()
            fresh["sessions"] = await regions.sidebar(self._hub, hosted.id)
        changed = {name: html for name, html in fresh.items() if self._sent.get(name) != html}
        self._sent |= changed
        update.regions = {n: (rendering.checksum(html), str(html)) for n, html in changed.items()}
        return update, cursor

    async def _try_to_open(self) -> None:
        try:
            await self._hub.opened(self._hosted.id)
            self._obstacle = ""
        except KetchError as error:
            self._obstacle = str(error)

    async def _add_transcript(self, update: Update, view: View) -> None:
        # Taken first: an item that changes while this is rendered is then sent again.
        position = view.position
        version = view.version_at(self._position)
        if version is not None:
            items = view.transcript.changed_since(version)
            html = await asyncio.to_thread(list, map(rendering.item_html, items))
            update.items = [(item.index, str(each)) for item, each in zip(items, html, strict=True)]
        else:
            update.transcript = str(await asyncio.to_thread(transcript_html, view))
        self._position = position

    async def _has_grown(self) -> bool:
        """Another process has it open."""
        before = self._stored_entries
        self._stored_entries = await self._hub.ledger.count_entries(self._hosted.id)
        return self._stored_entries != before

    async def _wait_for_news(self, cursor: int) -> None:
        news = (self._hosted.bus.wait_beyond(cursor), self._listing_changed.wait())
        waits = [asyncio.ensure_future(each) for each in news]
        seconds = _OBSTACLE_SECONDS if self._obstacle else _LOOK_AGAIN_SECONDS
        try:
            if not (await asyncio.wait(waits, timeout=seconds, return_when="FIRST_COMPLETED"))[0]:
                self._listing_changed.set()
        finally:
            for each in waits:
                each.cancel()

    def _framed(self, update: Update) -> bytes:
        return b"id: %b\ndata: %b\n\n" % (self._position.encode(), msgspec.json.encode(update))
