"""Load a page and take its pictures."""

import asyncio
import io
import logging
from pathlib import Path

import msgspec
from PIL import Image
from playwright.async_api import Browser, ConsoleMessage, Error, Page, Response
from playwright.async_api import TimeoutError as BrowserTimeoutError

from ketch.errors import ToolError
from ketch.features.screenshot.browser import Setup, cause, way_out, with_browser
from ketch.features.screenshot.traffic import Traffic

log = logging.getLogger(__name__)
MAX_WIDTH = 1024
MAX_SLICES = 6
# Providers shrink a larger picture, and its text with it.
_SLICE_HEIGHT = 1120
_SETTLE_MILLISECONDS = 3000
# Beyond the time for loading. A page in an endless loop answers nothing.
_PICTURE_SECONDS = 30
_MAX_ERRORS = 1000
_MAX_ERROR_CHARACTERS = 20_000
_LOAD_LAZY_IMAGES = "document.querySelectorAll('[loading=lazy]').forEach(e => e.loading = 'eager')"
_MEASURE = """() => {
  const boxes = [document.documentElement, document.body].filter(Boolean);
  return ['scrollWidth', 'scrollHeight'].map(side => Math.max(...boxes.map(box => box[side])));
}"""


class Order(msgspec.Struct, frozen=True, kw_only=True):
    url: str
    width: int
    height: int
    is_full_page: bool
    offset: int
    selector: str
    timeout: float
    login: Path | None
    accepts_any_certificate: bool


class Shot(msgspec.Struct):
    url: str = ""
    title: str = ""
    status: int | None = None
    page_width: int = 0
    page_height: int = 0
    # Where the last picture ends, in the page's pixels.
    bottom: int = 0
    images: list[bytes] = []
    errors: list[str] = []
    remarks: list[str] = []


async def take(setup: Setup, order: Order, traffic: Traffic) -> Shot:
    async def work(browser: Browser) -> Shot:
        await traffic.watch(browser)
        context = await browser.new_context(
            viewport={"width": order.width, "height": order.height},
            storage_state=order.login,
            proxy=way_out(setup.environ),
            ignore_https_errors=order.accepts_any_certificate,
            accept_downloads=False,
            service_workers="block",
        )
        visit = _Visit(await context.new_page(), order, traffic)
        try:
            async with asyncio.timeout(2 * order.timeout + _PICTURE_SECONDS):
                return await visit.run()
        except TimeoutError:
            raise ToolError("The page does not respond. A script may be in a loop.") from None

    return await with_browser(setup, work)


class _Visit:
    def __init__(self, page: Page, order: Order, traffic: Traffic) -> None:
        self._page = page
        self._order = order
        self._traffic = traffic
        self._shot = Shot()
        page.on("console", self._on_console)
        page.on("pageerror", lambda error: self._note_error(f"Uncaught {error.message}"))
        page.on("response", self._on_response)

    async def run(self) -> Shot:
        page, shot = self._page, self._shot
        await self._open()
        await self._settle()
        if page.url.startswith("chrome-error:"):
            raise ToolError(f"Not loaded: {self._traffic.blocked_page or 'its redirect failed'}.")
        shot.url, shot.title = page.url, await page.title()
        width, height = msgspec.convert(await page.evaluate(_MEASURE), tuple[int, int])
        shot.page_width, shot.page_height = width, max(height, self._order.height)
        await self._photograph()
        return shot

    async def _open(self) -> None:
        order = self._order
        try:
            await self._page.goto(order.url, wait_until="commit", timeout=order.timeout * 1000)
        except BrowserTimeoutError:
            raise ToolError(f"Not loaded: no answer in {order.timeout:g} s.") from None
        except Error as error:
            reason = self._traffic.blocked_page or cause(error)
            if "Download is starting" in reason:
                reason = "it is a download, not a page"
            elif "HTTP_RESPONSE_CODE" in reason and self._shot.status:
                reason = f"HTTP {self._shot.status}, with an empty body"
            raise ToolError(f"Not loaded: {reason}.") from error

    async def _settle(self) -> None:
        """A page that is late still gets its picture, which may show why."""
        page, order = self._page, self._order
        try:
            async with asyncio.timeout(order.timeout):
                if order.selector:
                    await (
                        page.locator(order.selector).filter(visible=True).first.wait_for(timeout=0)
                    )
                else:
                    await page.wait_for_load_state("load", timeout=0)
        except TimeoutError:
            missed = f"{order.selector} did not appear" if order.selector else "It was not loaded"
            self._shot.remarks.append(f"{missed} in {order.timeout:g} s.")
            return
        try:
            if order.is_full_page or order.offset:
                await page.evaluate(_LOAD_LAZY_IMAGES)
            await page.wait_for_load_state(
                "load" if order.selector else "networkidle", timeout=_SETTLE_MILLISECONDS
            )
        except Error as error:
            log.debug("The page did not come to rest: %s", cause(error))

    async def _photograph(self) -> None:
        order, shot = self._order, self._shot
        if order.offset >= shot.page_height:
            raise ToolError(f"The offset is past the page's end, at {shot.page_height} px.")
        step = _SLICE_HEIGHT * max(order.width, MAX_WIDTH) // MAX_WIDTH
        reach = step * MAX_SLICES if order.is_full_page else order.height
        shot.bottom = min(order.offset + reach, shot.page_height)
        height = shot.bottom - order.offset
        picture = await self._page.screenshot(
            # Without it, the picture shows where a #fragment has scrolled to.
            full_page=order.is_full_page or order.offset > 0,
            clip={"x": 0, "y": order.offset, "width": order.width, "height": height},
            animations="disabled",
            timeout=_PICTURE_SECONDS * 1000,
        )
        shot.images = await asyncio.to_thread(_slices, picture)

    def _on_response(self, response: Response) -> None:
        request = response.request
        if request.is_navigation_request() and request.frame == self._page.main_frame:
            self._shot.status = response.status

    def _on_console(self, message: ConsoleMessage) -> None:
        source = message.location.get("url", "")
        is_known = source in self._traffic.blocked or source.endswith("/favicon.ico")
        if message.type == "error" and not is_known:
            text = message.text.replace("resource: the server responded with a status of", "with")
            self._note_error(f"{text} ({source})" if source else text)

    def _note_error(self, text: str) -> None:
        if len(self._shot.errors) < _MAX_ERRORS:
            self._shot.errors.append(text[:_MAX_ERROR_CHARACTERS])


def _slices(png: bytes) -> list[bytes]:
    picture: Image.Image = Image.open(io.BytesIO(png))
    if picture.width > MAX_WIDTH:
        height = max(picture.height * MAX_WIDTH // picture.width, 1)
        picture = picture.resize((MAX_WIDTH, height), Image.Resampling.LANCZOS)
    slices = []
    for top in range(0, picture.height, _SLICE_HEIGHT):
        file = io.BytesIO()
        bottom = min(top + _SLICE_HEIGHT, picture.height)
        picture.crop((0, top, picture.width, bottom)).save(file, "PNG")
        slices.append(file.getvalue())
    return slices
