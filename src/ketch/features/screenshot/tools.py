"""The Screenshot tool."""

import asyncio
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import msgspec

from ketch.engine.redirects import Redirects
from ketch.engine.runtime import Runtime
from ketch.engine.tools import Access, Invocation, Parameters, Tool, ToolResult, prose
from ketch.errors import ToolError, UsageError
from ketch.features.screenshot.addresses import AddressGuard
from ketch.features.screenshot.localsite import LocalSite
from ketch.features.screenshot.logins import Logins
from ketch.features.screenshot.programs import find_browser
from ketch.features.screenshot.targets import LocalFile, Site, target_of

_MAX_BROWSERS = 2


class ScreenshotParameters(Parameters, frozen=True):
    url: Annotated[str, msgspec.Meta(min_length=1, max_length=8000)]
    full_page: bool = False
    width: Annotated[int, msgspec.Meta(ge=200, le=2560)] = 1024
    height: Annotated[int, msgspec.Meta(ge=200, le=2560)] = 768
    offset: Annotated[int, msgspec.Meta(ge=0)] = 0
    wait_for: str = ""
    login: str = ""
    timeout: Annotated[float, msgspec.Meta(gt=0, le=120)] = 20


def tools(runtime: Runtime) -> list[Tool[Any]]:
    camera = _Camera(runtime)
    tool = Tool(
        name="Screenshot",
        description=prose(__file__, "screenshot.md"),
        parameters=ScreenshotParameters,
        run=camera.run,
        access=camera.access,
        read_only=True,
    )
    return [tool]


class _Camera:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._room = asyncio.Semaphore(_MAX_BROWSERS)
        self._warn_once = cache(runtime.warn)

    def access(self, given: ScreenshotParameters) -> Access:
        target = self._target(given)
        login = f" with the login {given.login}" if given.login else ""
        if isinstance(target, Site):
            aliases = [*target.address.aliases, target.address.url]
            return Access(target.url + login, is_outward=True, aliases=aliases)
        # A file's scripts and images reach the network too.
        summary = f"file:{self._runtime.workspace.shown(target.path)}{login}"
        return Access(summary, reads=[target.path], is_outward=True, aliases=["file:*"])

    async def run(self, given: ScreenshotParameters, call: Invocation) -> ToolResult:
        runtime, target = self._runtime, self._target(given)
        if ([target.path] if isinstance(target, LocalFile) else []) != call.access.reads:
            raise ToolError(f"{given.url} changed while the call waited. Try again.")
        asked = target.address if isinstance(target, Site) else None
        guard = AddressGuard(asked.bare_host if asked else None)
        site = None
        if isinstance(target, LocalFile):
            self._require_file(target.path)
            site = LocalSite(target, runtime.workspace, runtime.config.paths, runtime.secrets)
            url = site.url
        elif refusal := await guard.refusal(target.address.bare_host):
            raise ToolError(f"Not loaded: {refusal}.")
        else:
            url = target.url
        login = await asyncio.to_thread(self._login_file, given.login) if given.login else None
        program = await asyncio.to_thread(find_browser, runtime.workspace.environ)
        await asyncio.to_thread(import_module, "ketch.features.screenshot.report")  # and Playwright
        from ketch.features.screenshot import browser, capture, report, traffic

        order = capture.Order(
            url=url,
            width=given.width,
            height=given.height,
            is_full_page=given.full_page,
            offset=given.offset,
            selector=given.wait_for,
            timeout=given.timeout,
            login=login,
            # A development server signs its own.
            accepts_any_certificate=login is None and await guard.is_page_on_this_machine(),
        )
        requests = traffic.Traffic(guard, Redirects(runtime, "Screenshot"), asked, site)
        setup = browser.Setup(program, runtime.workspace.environ, self._warn_once)
        async with self._room:
            shot = await capture.take(setup, order, requests)
        text = report.describe(order, shot, requests.blocked, runtime.secrets.redact)
        return ToolResult(text, images=shot.images)

    def _target(self, given: ScreenshotParameters) -> Site | LocalFile:
        workspace = self._runtime.workspace
        target = target_of(given.url, workspace)
        if isinstance(target, LocalFile) and target.path.is_dir():
            return LocalFile(workspace.resolve(str(target.path / "index.html")), target.suffix)
        return target

    def _require_file(self, path: Path) -> None:
        if not path.is_file():
            shown = self._runtime.workspace.shown(path)
            raise ToolError(f"There is no file {shown}. A URL starts with http:// or https://.")

    def _login_file(self, name: str) -> Path:
        logins = Logins(self._runtime.config.paths)
        try:
            logins.sites(name)
        except UsageError as error:
            raise ToolError(str(error)) from error
        return logins.file(name)
