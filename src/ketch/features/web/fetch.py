"""The WebFetch tool."""

import asyncio
from typing import Annotated

import msgspec
from msgspec import Meta

from ketch.engine import pdf
from ketch.engine.pdf_messages import Job
from ketch.engine.runtime import Runtime
from ketch.engine.schemas import UNADVERTISED
from ketch.engine.tools import Access, Invocation, Parameters, Tool, ToolResult, prose
from ketch.engine.urls import Target, target_of
from ketch.errors import ToolError
from ketch.features.web import content, excerpts
from ketch.features.web.download import Reply, download
from ketch.features.web.permits import Permits
from ketch.features.web.untrusted import MARK_BYTES, marked
from ketch.text import first_bytes, human_size, one_line

_CAP_BYTES = 16_000
_FOOTER_BYTES = 150
_ERROR_BYTES = 600
_KEPT_DOCUMENTS = 4


class FetchParameters(Parameters, frozen=True):
    url: str
    offset: Annotated[int, Meta(ge=0, le=2**31)] = 0
    find: Annotated[str, Meta(max_length=200)] = ""
    # Other agents have a second model answer this. Here the model gets the page itself.
    prompt: Annotated[str, UNADVERTISED] = ""


class _Document(msgspec.Struct, frozen=True):
    # Where the redirects ended.
    url: str
    text: str = ""
    pdf: bytes = b""
    image: bytes = b""


class Fetch:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._permits = Permits(runtime)
        # The latest ones, so that the parts of one come from the same download.
        self._kept: dict[str, _Document] = {}

    def tool(self) -> Tool[FetchParameters]:
        return Tool(
            name="WebFetch",
            description=prose(__file__, "fetch.md"),
            parameters=FetchParameters,
            run=self._run,
            access=_access,
            read_only=True,
            cap_bytes=_CAP_BYTES,
        )

    async def _run(self, given: FetchParameters, _call: Invocation) -> ToolResult:
        target = target_of(given.url)
        document = self._kept.get(target.url) if given.offset or given.find else None
        document = document or await self._load(target)
        self._kept.pop(target.url, None)
        self._kept[target.url] = document
        if len(self._kept) > _KEPT_DOCUMENTS:
            del self._kept[next(iter(self._kept))]
        moved = f"Redirected to {one_line(document.url, 300)}\n" * (document.url != target.url)
        if document.image:
            label = f"{moved}[Image, {human_size(len(document.image))}]"
            return ToolResult(marked(label), images=[document.image])
        room = self._runtime.tools.cap(_CAP_BYTES) - MARK_BYTES - _FOOTER_BYTES - len(moved)
        if document.pdf:
            return await self._pages(given, document.pdf, moved, room)
        return await asyncio.to_thread(_excerpt, given, document.text, moved, room)

    async def _load(self, target: Target) -> _Document:
        environ = self._runtime.workspace.environ
        reply = await download(target, self._permits, environ)
        if reply.status >= 300:
            raise ToolError(await self._failure(target, reply))
        match content.kind_of(reply):
            case "pdf":
                return _Document(reply.url, pdf=reply.body)
            case "image":
                return _Document(reply.url, image=reply.body)
        return _Document(reply.url, await self._text(reply))

    async def _text(self, reply: Reply) -> str:
        text = await content.text_of(reply, self._runtime.workspace.environ)
        # Before it is cut into parts, since half of a secret would not be recognised.
        return await asyncio.to_thread(self._runtime.secrets.redact, text)

    async def _failure(self, target: Target, reply: Reply) -> str:
        heading = f"{target.host} answered with HTTP {reply.status}."
        try:
            said = first_bytes(await self._text(reply), _ERROR_BYTES).strip()
        except ToolError:
            return f"{heading} Its answer is not text."
        return f"{heading}\n{marked(said)}" if said else heading

    async def _pages(
        self, given: FetchParameters, data: bytes, moved: str, room: int
    ) -> ToolResult:
        if given.find:
            raise ToolError("find does not search PDFs. Give a page as offset.")
        job = Job(given.offset or 1, None, room)
        pages = await pdf.read(data, "That file", job, self._runtime.workspace.environ)
        return ToolResult(f"{marked(moved + pages.text)}\n{pages.footer}", images=pages.images)


def _access(given: FetchParameters) -> Access:
    target = target_of(given.url)
    return Access(target.url, is_outward=True, aliases=target.aliases)


def _excerpt(given: FetchParameters, text: str, moved: str, room: int) -> ToolResult:
    if not text.strip():
        return ToolResult("The page has no text. It may need JavaScript, which Screenshot runs.")
    if given.find:
        shown, following = excerpts.matches(text, given.find, given.offset, room)
        if not shown:
            return ToolResult("No line holds that.")
    else:
        shown, following = excerpts.part(text, given.offset, room)
    footer = f"\n[{len(text)} characters in all. Go on with offset={following}.]"
    return ToolResult(marked(moved + shown.rstrip("\n")) + (footer if following else ""))
