"""The WebSearch tool."""

import asyncio
import re
from typing import Annotated

import msgspec
from msgspec import Meta

from ketch.engine.runtime import Runtime
from ketch.engine.schemas import UNADVERTISED
from ketch.engine.tools import Access, Invocation, Parameters, Tool, ToolResult, prose
from ketch.errors import ToolError, UsageError
from ketch.features.web import hits
from ketch.features.web.download import REDIRECTS, Reply, exchange, explained
from ketch.features.web.providers import PROVIDERS, Request
from ketch.features.web.untrusted import marked
from ketch.llm.failures import ModelError
from ketch.llm.providers import key_variable
from ketch.text import one_line

MAX_SECONDS = 30


class SearchParameters(Parameters, frozen=True):
    query: Annotated[str, Meta(max_length=2000)]
    allowed_domains: tuple[str, ...] = ()
    blocked_domains: Annotated[tuple[str, ...], UNADVERTISED] = ()


class Search:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._settings = runtime.settings.web_search
        self._provider = PROVIDERS[self._settings.provider]

    def tool(self) -> Tool[SearchParameters]:
        return Tool(
            name="WebSearch",
            description=prose(__file__, "search.md"),
            parameters=SearchParameters,
            run=self._run,
            access=_access,
            read_only=True,
        )

    async def _run(self, given: SearchParameters, _call: Invocation) -> ToolResult:
        provider, key = self._provider, self._key()
        sites = " OR ".join(f"site:{hits.domain_of(each)}" for each in given.allowed_domains)
        query = f"{given.query} {sites}".strip()
        reply = await self._send(provider.request(self._endpoint(), query, key))
        # A key too short to be recognised as a secret could be echoed too.
        body = reply.body.replace(key.encode(), b"[key]") if key else reply.body
        if reply.status >= 300:
            raise ToolError(self._failure(reply.status, body))
        try:
            found = await asyncio.to_thread(provider.hits, body)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            problem = f"{provider.name} did not answer with results ({error})"
            raise ToolError(f"{problem}. Check webSearch.url.") from error
        listing = hits.listing(found, given.allowed_domains, given.blocked_domains)
        return ToolResult(marked(listing) if listing else "No results. Try other words.")

    def _endpoint(self) -> str:
        url = self._settings.url
        if not url and not self._provider.origin:
            raise ToolError(
                f"{self._provider.name} needs its address in the setting webSearch.url."
            )
        if url and not re.match(r"(?i)https?://[^/\s]", url):
            raise ToolError("The setting webSearch.url must start with http:// or https://.")
        try:
            return self._provider.endpoint(url)
        except ValueError as error:
            raise ToolError(f"The setting webSearch.url is not a URL ({error}).") from error

    def _key(self) -> str:
        if self._settings.provider == "duckduckgo":
            return ""  # a key that is left in the settings belongs to someone else
        configured = self._settings.api_key or ""
        variable = key_variable(configured) if configured else self._provider.key_variable
        key = (
            self._runtime.workspace.environ.get(variable, "") if variable else configured
        ).strip()
        if variable and not key:
            raise ToolError(
                f"{self._provider.name} needs a key: set {variable} or webSearch.apiKey."
            )
        if not (key.isascii() and key.isprintable()):
            raise ToolError(f"The key in {variable or 'webSearch.apiKey'} has a stray character.")
        self._runtime.secrets.add(key)
        return key

    async def _send(self, request: Request) -> Reply:
        """The user chose the address, so it may be a private one."""
        try:
            async with asyncio.timeout(MAX_SECONDS):
                return await exchange(None, request.url, request.headers, request.body)
        except TimeoutError as error:
            raise ToolError(f"{self._provider.name} took over {MAX_SECONDS} seconds.") from error
        except (ModelError, UsageError) as error:
            raise explained(error) from error

    def _failure(self, status: int, body: bytes) -> str:
        cure = ""
        if status in REDIRECTS:
            cure = " Redirects are not followed. Set webSearch.url to the final address."
        elif status == 429:
            cure = " That is its rate limit. Try later."
        elif status == 403 and self._settings.provider == "searxng":
            cure = " Add json to search.formats in its settings.yml."
        elif status in (401, 403, 422) and self._provider.key_variable:
            cure = f" Check webSearch.apiKey or {self._provider.key_variable}."
        heading = f"{self._provider.name} answered with HTTP {status}.{cure}"
        said = one_line(body[:4000].decode("utf-8", "replace"), 300)
        return f"{heading}\n{marked(said)}" if said and not said.startswith("<") else heading


def _access(given: SearchParameters) -> Access:
    if not given.query.strip():
        raise ToolError("The query is empty.")
    return Access(given.query, is_outward=True)
