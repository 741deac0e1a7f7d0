"""Let a person log in, in a browser that they can see."""

import asyncio
from collections.abc import Callable

from playwright.async_api import Browser, Error, Page, StorageState

from ketch.errors import ToolError
from ketch.features.screenshot.browser import Setup, cause, way_out, with_browser


async def record(
    setup: Setup,
    url: str | None,
    finished: asyncio.Event,
    on_ready: Callable[[], None],
) -> StorageState:
    """The browser's state once `finished` is set, which closing the last window also does."""

    async def work(browser: Browser) -> StorageState:
        context = await browser.new_context(no_viewport=True, proxy=way_out(setup.environ))

        def on_close(_page: Page) -> None:
            if not context.pages:
                finished.set()

        context.on("page", lambda page: page.on("close", on_close))
        browser.on("disconnected", lambda _browser: finished.set())
        page = await context.new_page()
        if url is not None:
            try:
                await page.goto(url)
            except Error as error:  # the person can still get there, as past a certificate warning
                setup.warn(f"The page did not load: {cause(error)}")
        on_ready()
        await finished.wait()
        if not browser.is_connected():
            raise ToolError("The browser quit, so nothing was saved. Press Enter before you quit.")
        return await context.storage_state(indexed_db=True)

    return await with_browser(setup, work)
