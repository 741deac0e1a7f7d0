"""Take a program's calls along the tool path: hooks, rules, the person, checkpoints and audit."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from ketch.engine.entries import CallResult
from ketch.engine.events import ToolFinished, ToolStarted
from ketch.engine.runtime import Runtime
from ketch.engine.toolpath import After, Before
from ketch.engine.tools import Access, Invocation, Tool, ToolResult
from ketch.errors import ToolError
from ketch.features.external.program import TALK_BACK, Call, Permit, ProgramError
from ketch.features.external.unasked import Unasked
from ketch.features.safety.verdict import Subject
from ketch.llm.messages import ToolCall
from ketch.store.ledger import new_id
from ketch.text import one_line, well_formed

_READERS = ("Read", "Grep", "Glob", "WebFetch", "WebSearch")
# These touch only the program's own state. Its subagents' calls are judged one by one.
_INTERNAL = ("TodoWrite", "ToolSearch", "Skill", "AskUser", "Think", "ProgramJob")
_UNFINISHED = "The program's turn ended without this call's result."


class _Followed:
    def __init__(self, call: Call, stored: ToolCall) -> None:
        self.call = call
        self.stored = stored
        self.is_permitted = asyncio.Event()
        self.result: asyncio.Future[ToolResult] = asyncio.get_running_loop().create_future()
        self.path: asyncio.Task[ToolResult] | None = None

    async def run(self, _arguments: object, _invocation: Invocation) -> ToolResult:
        self.is_permitted.set()
        return await self.result


class Calls:
    def __init__(self, runtime: Runtime, store: Callable[[ToolCall], Awaitable[None]]) -> None:
        self._runtime = runtime
        self._store = store
        self._open: dict[str, _Followed] = {}
        self._starting = asyncio.Lock()
        self._unasked = Unasked(runtime)
        self.talks_back = False
        runtime.tools.add_before(Before.PERMISSION, self._refuse_rewritten)
        runtime.tools.add_after(After.REDACT, self._pass_on_remarks)

    async def start(self, call: Call) -> _Followed:
        runtime = self._runtime
        async with self._starting:
            if call.id not in self._open:
                is_taken = call.id in runtime.conversation.call_ids
                own_id = new_id() if is_taken else well_formed(call.id)
                texts = [call.input, self._summary(call)]
                given, summary = await asyncio.to_thread(self._redacted, texts)
                stored = ToolCall(own_id, well_formed(call.tool), json.dumps(given))
                self._open[call.id] = _Followed(call, stored)
                await self._store(stored)
                runtime.bus.emit(ToolStarted(own_id, stored.name, given, summary))
            return self._open[call.id]

    async def permit(self, call: Call) -> Permit:
        followed = await self.start(call)
        if followed.path is None:
            followed.call = call
            followed.path = self._follow(followed, is_judged=True)
        elif _what_it_does(call) != _what_it_does(followed.call):
            await self.finish(call.id, "It goes on as another call.", is_error=False)
            return await self.permit(call)
        permitted = asyncio.create_task(followed.is_permitted.wait())
        try:
            await asyncio.wait([permitted, followed.path], return_when=asyncio.FIRST_COMPLETED)
        finally:
            permitted.cancel()
        if followed.is_permitted.is_set():
            return Permit(True)
        return Permit(
            False, _UNFINISHED if followed.path.cancelled() else followed.path.result().text
        )

    async def finish(self, call_id: str, text: str, is_error: bool) -> None:
        followed = self._open.get(call_id)
        if followed is None or followed.result.done():
            return
        followed.result.set_result(ToolResult(text, is_error, followed.call.diff))
        was_asked = followed.path is not None
        path = followed.path = followed.path or self._follow(followed, is_judged=False)
        if was_asked and not followed.is_permitted.is_set():
            path.cancel()  # it has given up waiting for the answer
        await asyncio.wait([path])
        del self._open[call_id]
        if not path.cancelled():
            path.result()
        if not (was_asked or is_error):
            await self._unasked.review(self._subject(followed.call))

    async def abandon(self) -> None:
        """End those that are left when the program's turn is over."""
        left, self._open = self._open, {}
        paths = [each.path for each in left.values() if each.path is not None]
        for path in paths:
            path.cancel()
        await asyncio.gather(*paths, return_exceptions=True)  # `permit` has raised any failure
        for stored in (each.stored for each in left.values() if each.path is None):
            await self._runtime.conversation.append(CallResult(stored.id, _UNFINISHED, True))
            self._runtime.bus.emit(ToolFinished(stored.id, stored.name, _UNFINISHED, True))

    def _follow(self, followed: _Followed, is_judged: bool) -> asyncio.Task[ToolResult]:
        call, subject = followed.call, self._subject(followed.call)
        access = subject.access

        async def preview(_arguments: object, _invocation: Invocation) -> str:
            return self._runtime.secrets.redact(call.diff or "")

        tool: Tool[Any] = Tool(
            name=followed.stored.name,
            description="",
            parameters=dict,
            run=followed.run,
            access=lambda _arguments: access,
            preview=preview if call.diff else None,
            read_only=subject.read_only,
            internal=subject.internal,
        )
        invocation = Invocation(followed.stored.id, tool, call.input, call.input, access)
        return asyncio.create_task(
            self._runtime.tools.follow(followed.stored, invocation, is_judged)
        )

    def _subject(self, call: Call) -> Subject:
        is_talk_back = self.talks_back and call.tool.startswith(f"mcp__{TALK_BACK}__")
        return Subject(
            call.tool,
            self._access(call),
            read_only=call.tool in (*_READERS, "Agent") and not call.writes,
            internal=is_talk_back or call.tool in _INTERNAL,
        )

    def _access(self, call: Call) -> Access:
        resolve = self._runtime.workspace.resolve
        try:
            return Access(
                self._summary(call),
                reads=list(map(resolve, call.reads)),
                writes=list(map(resolve, call.writes)),
                command=call.command,
                workdir=resolve(call.workdir) if call.workdir else None,
                is_foreign=True,
                is_outward=call.tool in ("WebFetch", "WebSearch"),
                aliases=_aliases(call),
            )
        except (ToolError, OSError) as error:
            raise ProgramError(f"The program named a path that cannot be used. {error}") from error

    def _summary(self, call: Call) -> str:
        workspace = self._runtime.workspace
        named = call.writes or call.reads
        paths = dict.fromkeys(workspace.shown(workspace.cwd / path) for path in named)
        given = one_line(json.dumps(call.input, ensure_ascii=False), 200) if call.input else ""
        return well_formed(call.summary or call.command or ", ".join(paths) or given)

    def _redacted(self, value: Any) -> Any:
        """Its model has seen results as they were, and may put a secret into a call."""
        if isinstance(value, dict):
            return {key: self._redacted(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._redacted(item) for item in value]
        return self._runtime.secrets.redact(value) if isinstance(value, str) else value

    def _behind(self, invocation: Invocation) -> _Followed | None:
        return next((f for f in self._open.values() if f.stored.id == invocation.id), None)

    async def _refuse_rewritten(self, invocation: Invocation) -> None:
        followed = self._behind(invocation)
        if followed is not None and invocation.input != followed.call.input:
            raise ToolError(f"Not run: a hook wants it made as {json.dumps(invocation.input)}.")

    async def _pass_on_remarks(self, invocation: Invocation, result: ToolResult) -> ToolResult:
        """What sensors and hooks add to a result, since the program's model has had that."""
        followed = self._behind(invocation)
        if followed is not None and not invocation.tool.read_only:
            own = self._runtime.secrets.redact(well_formed(followed.result.result().text))
            if result.text.startswith(own) and (remarks := result.text[len(own) :].strip()):
                about = f"{invocation.tool.name} {one_line(invocation.access.summary, 80)}"
                self._runtime.tell_model(f"About {about}: {remarks}")
        return result


def _what_it_does(call: Call) -> tuple[object, ...]:
    return call.tool, call.command, call.workdir, call.reads, call.writes


def _aliases(call: Call) -> list[str]:
    """As ketch's own tools have them, so that the same rules match."""
    if call.tool == "Agent":
        return [str(call.input.get("subagent_type", "general-purpose")).lower()]
    if call.tool == "WebFetch":
        from urllib.parse import urlsplit

        with suppress(ValueError):  # no rule on domains matches what has none
            return [f"domain:{urlsplit(call.summary).hostname}", "domain"]
    return []
