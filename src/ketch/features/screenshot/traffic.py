"""Decide on every request that the browser makes."""

import asyncio
import logging
from base64 import b64encode
from urllib.parse import urlsplit

import msgspec
from playwright.async_api import Browser, CDPSession, Error

from ketch.engine.redirects import Redirects
from ketch.engine.urls import MAX_URL_CHARACTERS, Target, target_of
from ketch.errors import ToolError
from ketch.features.screenshot import localsite
from ketch.features.screenshot.addresses import AddressGuard
from ketch.features.screenshot.localsite import LocalSite, Served
from ketch.text import one_line

log = logging.getLogger(__name__)
_MAX_NOTED = 1000
_NEVER_SHOWN_AS_TEXT = ("Script", "Stylesheet", "Image", "Font", "Media")


class _Request(msgspec.Struct):
    url: str


class _Paused(msgspec.Struct, rename="camel"):
    request_id: str
    request: _Request
    resource_type: str
    frame_id: str = ""


class Traffic:
    def __init__(
        self, guard: AddressGuard, rules: Redirects, asked: Target | None, site: LocalSite | None
    ) -> None:
        """`asked` is the address that was approved, unless `site` serves a file."""
        self._guard = guard
        self._rules = rules
        self._asked = asked
        self._site = site
        self._main_frame: str | None = None
        # The reason, by URL.
        self.blocked: dict[str, str] = {}
        self.blocked_page: str | None = None

    async def watch(self, browser: Browser) -> None:
        """Playwright's own routes miss redirects. At the browser, frames and workers count too."""
        session = await browser.new_browser_cdp_session()

        async def on_paused(event: object) -> None:
            try:
                await self._decide(session, msgspec.convert(event, _Paused))
            except Error as error:
                log.debug("A request ended before it was answered: %s", error)

        session.on("Fetch.requestPaused", on_paused)
        await session.send("Fetch.enable", {"patterns": [{"urlPattern": "*"}]})

    async def _decide(self, session: CDPSession, paused: _Paused) -> None:
        parts = urlsplit(paused.request.url)
        which = {"requestId": paused.request_id}
        is_document = paused.resource_type == "Document"
        is_first = is_document and self._main_frame is None
        if is_first:
            self._main_frame = paused.frame_id
        if self._site is not None and parts.hostname == localsite.HOST:
            served = await self._serve(self._site, paused)
            self._note(paused, served.problem)
            answer = {
                "responseCode": served.status,
                "responseHeaders": [{"name": "Content-Type", "value": served.content_type}],
                "body": b64encode(served.body).decode(),
            }
            await session.send("Fetch.fulfillRequest", which | answer)
            return
        is_hop = is_document and not is_first and paused.frame_id == self._main_frame
        refusal = await self._refusal(paused.request.url, is_hop)
        if refusal is None:
            await session.send("Fetch.continueRequest", which)
        else:
            self._note(paused, refusal)
            await session.send("Fetch.failRequest", which | {"errorReason": "BlockedByClient"})

    async def _refusal(self, url: str, is_hop: bool) -> str | None:
        """What a page loads need only not be denied. Where it leads on to must be approved."""
        try:
            target = target_of(_with_short_path(url))
        except ToolError:
            return "it is not a plain web address"
        shown = one_line(target.url, 2000)
        if denial := self._rules.denial(target):
            return (
                f"it leads to {shown}, which matches {denial}" if is_hop else f"it matches {denial}"
            )
        if is_hop and not self._rules.is_covered(target, self._asked):
            return f"it leads to {shown}, which needs its own approval"
        return await self._guard.refusal(target.bare_host)

    async def _serve(self, site: LocalSite, paused: _Paused) -> Served:
        may_show = paused.resource_type not in _NEVER_SHOWN_AS_TEXT
        try:
            return await asyncio.to_thread(site.serve, paused.request.url, may_show)
        except OSError as error:
            return Served(403, problem=error.strerror or "it cannot be read")

    def _note(self, paused: _Paused, reason: str) -> None:
        is_icon = paused.resource_type == "Other" and paused.request.url.endswith("/favicon.ico")
        if reason and not is_icon and len(self.blocked) < _MAX_NOTED:
            self.blocked[paused.request.url] = reason
            if paused.resource_type == "Document" and paused.frame_id == self._main_frame:
                self.blocked_page = self.blocked_page or reason


def _with_short_path(url: str) -> str:
    """A page may load a longer URL than a call may name."""
    parts, most = urlsplit(url), MAX_URL_CHARACTERS // 3
    return parts._replace(path=parts.path[:most], query=parts.query[:most], fragment="").geturl()
