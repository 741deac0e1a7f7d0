"""A browser that lives for one piece of work."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar
from urllib.parse import unquote, urlsplit

import msgspec
from playwright.async_api import Browser, Error, Playwright, ProxySettings, async_playwright

from ketch.errors import ToolError
from ketch.text import one_line

T = TypeVar("T")
_LAUNCH_MILLISECONDS = 60_000
# Despite its switches, Chromium calls home. Its own requests get a proxy that does not exist,
# and each page's context gets the real way out.
_NOWHERE = "nowhere.invalid"
# WebSockets are not intercepted, so literal link-local addresses are stopped here too.
_UNRESOLVED = (_NOWHERE, "169.254.*", "fe80:*")
_ARGUMENTS = (
    f"--proxy-server=http://{_NOWHERE}",
    # It would send the shape of each form to Google, by the page's way out.
    f"--autofill-server-url=https://{_NOWHERE}/",
    f"--host-resolver-rules={', '.join(f'MAP {each} ~NOTFOUND' for each in _UNRESOLVED)}",
)
_NO_SANDBOX = r"(?i)no usable sandbox|sandboxing failed|failed to move to new namespace"


class Setup(msgspec.Struct, frozen=True):
    program: str
    environ: Mapping[str, str]
    warn: Callable[[str], None]
    is_visible: bool = False


async def with_browser(setup: Setup, work: Callable[[Browser], Awaitable[T]]) -> T:
    """Playwright leaves processes behind if its start or stop is cancelled, so neither ever is."""
    starting = asyncio.create_task(async_playwright().start())
    try:
        playwright = await asyncio.shield(starting)
        return await work(await _launch(playwright, setup))
    except Error as error:
        raise ToolError(f"The browser failed: {cause(error)}") from error
    finally:
        await asyncio.shield(_stop(starting))


def cause(error: Error) -> str:
    """Playwright's message, without the name of its method and its log."""
    return one_line(re.sub(r"^\w+\.\w+: ", "", error.message.partition("\n")[0]), 300)


def way_out(environ: Mapping[str, str]) -> ProxySettings:
    """The person's proxy, or else a direct connection."""
    names = ("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY")
    proxy = next((environ[name] for name in names if environ.get(name)), None)
    if proxy is None:
        return {"server": f"http://{_NOWHERE}", "bypass": "*,localhost"}
    parts = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    direct = environ.get("no_proxy") or environ.get("NO_PROXY") or ""
    settings: ProxySettings = {
        "server": f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}",
        "bypass": f"{_NOWHERE},localhost,*.localhost,127.0.0.1,[::1],{direct}".rstrip(","),
    }
    if parts.username:
        settings["username"] = unquote(parts.username)
        settings["password"] = unquote(parts.password or "")
    return settings


async def _launch(playwright: Playwright, setup: Setup) -> Browser:
    async def launch(has_sandbox: bool) -> Browser:
        return await playwright.chromium.launch(
            executable_path=setup.program,
            args=_ARGUMENTS,
            env=dict(setup.environ),
            headless=not setup.is_visible,
            chromium_sandbox=has_sandbox,
            handle_sigint=False,
            timeout=_LAUNCH_MILLISECONDS,
        )

    if os.geteuid() == 0:  # Chromium refuses to sandbox root
        return await launch(False)
    try:
        return await launch(True)
    except Error as error:
        if not re.search(_NO_SANDBOX, error.message):
            raise
    setup.warn("Chromium's sandbox does not work on this machine, so pages load without it.")
    return await launch(False)


async def _stop(starting: asyncio.Task[Playwright]) -> None:
    """The driver closes its browsers as it exits, which it also does if ketch is killed."""
    await (await starting).stop()
