"""Get a URL's bytes, checking each hop before any connection is made to it."""

import asyncio
from collections.abc import Mapping

import msgspec

from ketch.engine.urls import Target, target_of
from ketch.errors import ToolError, UsageError
from ketch.features.web import addresses
from ketch.features.web.permits import Permits
from ketch.llm.failures import Cause, ModelError
from ketch.llm.transport import Route, Transport
from ketch.text import human_size

MAX_BYTES = 25_000_000
MAX_SECONDS = 60
MAX_REDIRECTS = 10
REDIRECTS = (301, 302, 303, 307, 308)
_HEADERS = {"accept": "text/markdown, text/html;q=0.9, */*;q=0.8"}


class Reply(msgspec.Struct, frozen=True):
    url: str
    status: int
    headers: dict[str, str]
    body: bytes


async def download(asked: Target, permits: Permits, environ: Mapping[str, str]) -> Reply:
    try:
        async with asyncio.timeout(MAX_SECONDS):
            return await _follow(asked, permits, environ)
    except TimeoutError as error:
        raise ToolError(f"{asked.host} took over {MAX_SECONDS} seconds to answer.") from error
    except (ModelError, UsageError) as error:
        raise explained(error) from error


async def _follow(asked: Target, permits: Permits, environ: Mapping[str, str]) -> Reply:
    target = asked
    for _ in range(MAX_REDIRECTS + 1):
        way = await addresses.way_to(target, environ)
        if way.private:
            await permits.require_named(target, way.private)
        reply = await _by_any(way.routes, target.url)
        if reply.status not in REDIRECTS or "location" not in reply.headers:
            return reply
        if not reply.headers["location"]:
            raise ToolError(f"{target.host} redirects to an address that is empty or not ASCII.")
        try:
            target = target_of(reply.headers["location"], target)
        except ToolError as error:
            raise ToolError(f"{target.host} redirects to where ketch cannot go. {error}") from error
        permits.require_may_follow(asked, target)
    raise ToolError(f"{asked.host} redirected over {MAX_REDIRECTS} times. It may need a login.")


async def _by_any(routes: list[Route], url: str) -> Reply:
    for route in routes[:-1]:
        try:
            return await exchange(route, url, _HEADERS)
        except ModelError as error:
            if error.cause not in (Cause.UNREACHABLE, Cause.TRANSIENT):
                raise
    return await exchange(routes[-1], url, _HEADERS)


async def exchange(
    route: Route | None, url: str, headers: Mapping[str, str], body: bytes | None = None
) -> Reply:
    """One request. It follows no redirect, and keeps no cookie."""
    transport = Transport(route)
    try:
        async with transport.send(url, headers, body) as stream:
            # The stream is already decompressed, so this also stops a small file that unpacks huge.
            data = b"" if stream.status in REDIRECTS else await stream.start(MAX_BYTES + 1)
    finally:
        await transport.close()
    if len(data) > MAX_BYTES:
        raise ToolError(f"The answer is over {human_size(MAX_BYTES)}. Download it with Bash.")
    return Reply(url, stream.status, stream.headers, data)


def explained(error: ModelError | UsageError) -> ToolError:
    reason = error.reason if isinstance(error, ModelError) else str(error)
    return ToolError(f"The request failed: {reason.rstrip('.')}.")
