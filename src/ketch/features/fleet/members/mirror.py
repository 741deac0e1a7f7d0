"""Keep a stand-in's files and conversation in step with those of its job."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import astuple, replace

from ketch.engine import entries, replay
from ketch.engine.entries import (
    CallResult,
    Cleared,
    Compacted,
    Entry,
    ModelReply,
    Note,
    State,
    UserInput,
)
from ketch.engine.events import PermissionDenial, ToolFinished, ToolStarted
from ketch.engine.runtime import Runtime
from ketch.errors import KetchError, StorageError
from ketch.features.fleet.members import wire
from ketch.features.fleet.members.wire import Ask, Go
from ketch.features.fleet.trail import Trail
from ketch.features.teams import crew
from ketch.features.teams.git.checkout import Checkout
from ketch.features.teams.inbox import GO_ON
from ketch.features.teams.receipts import Tally
from ketch.llm.messages import Block, Message, Text, ToolCall, Usage

T = TypeVar("T")
_KEY = "fleet.mirrored"


class _Marks(msgspec.Struct, frozen=True):
    """This is a stored format: only add to it."""

    # How many of the job's entries have been taken in, and how many of these it has heard.
    taken: int = 0
    heard: int = 0
    # The files that both had last. The job has them only once it has heard up to `given_at`.
    files: str = ""
    given_at: int = 0


class Mirror:
    def __init__(self, runtime: Runtime, leads_folder: Path) -> None:
        self._runtime = runtime
        self._conversation = runtime.conversation
        self._leads_folder = leads_folder
        self._shown_calls: dict[str, str] = {}
        # The job's latest.
        self.ask: Ask | None = None
        self.denials: list[PermissionDenial] = []

    async def base(self) -> str:
        """The files that a job starts from, unless it has some."""
        if not self._marks.files:
            await self._mark(files=await self._own_files())
        return self._marks.files

    async def take(self, trail: Trail) -> None:
        """The files go first, or a crash could leave a finished turn without them."""
        bodies, marks = await trail.entries(), self._marks
        if len(bodies) < marks.taken:
            raise KetchError("fleet.remote has lost its conversation. Start another member.")
        if trail.state is None or len(bodies) == marks.taken:
            return
        new = await asyncio.to_thread(_decoded, bodies[marks.taken :])
        heard = _latest(new, wire.HEARD_KEY, int) or marks.heard
        if self._has_worktree and heard >= marks.given_at and trail.state.files != marks.files:
            await self._take_files(marks.files, trail.state.files)
            marks = replace(marks, files=trail.state.files)
        await self._take_entries(new, replace(marks, taken=len(bodies), heard=heard))
        self.ask = _latest(new, wire.ASK_KEY, Ask) or self.ask
        self.denials = _latest(new, wire.DENIALS_KEY, list[PermissionDenial]) or []

    async def give(self, jobs_files: str) -> Go:
        """All that the job has not heard. So an answer that is lost loses nothing."""
        unheard = self._conversation.entries[self._marks.heard :]
        news = [each for each in unheard if isinstance(each, UserInput | Note) and _is_news(each)]
        go = Go(self._runtime.mode, news, len(self._conversation.entries))
        if not news:
            return go  # only mail brings files
        files = await self._own_files()
        if not await self._checkout.changed(jobs_files, files):
            await self._mark(files=files)
            return go
        await self._mark(files=files, given_at=go.heard)
        return replace(go, files=files)

    @property
    def _marks(self) -> _Marks:
        return self._conversation.recall(_KEY, _Marks) or _Marks()

    async def _mark(self, **changes: object) -> None:
        await self._conversation.remember(_KEY, replace(self._marks, **changes))

    @property
    def _has_worktree(self) -> bool:
        """One that only reads has none, and nothing comes back into its lead's files."""
        return self._runtime.workspace.root != self._leads_folder

    @property
    def _checkout(self) -> Checkout:
        return Checkout(self._runtime.workspace, self._runtime.workspace.root)

    async def _own_files(self) -> str:
        checkout = self._checkout
        if self._has_worktree:
            return await checkout.commit_all("Work so far")
        head = await checkout.commit_named("HEAD")
        return await checkout.snapshot([head] if head else [], "ketch: the lead's files")

    async def _take_files(self, before: str, after: str) -> None:
        checkout = self._checkout
        if not (names := await checkout.changed(before, after)):
            return
        try:
            await checkout.run("update-index", "-q", "--refresh")
            # With two trees, git refuses to write over what somebody has edited here.
            await checkout.run("read-tree", "-m", "-u", before, after)
        except KetchError:
            edited = await checkout.commit_all("Edits made in the worktree")
            await checkout.restore(after, names)
            self._runtime.warn(
                f"It has changed files that were also edited in {checkout.folder}. "
                f"They are now as it has them, and the edits are in the commit {edited[:12]}."
            )
        self._runtime.services[Tally].note_written(checkout.folder / name for name in names)

    async def _take_entries(self, new: Sequence[Entry], marks: _Marks) -> None:
        """What was said and called, and its cost. The rest is about the worker's machine."""
        open_calls = {each.call_id for each in self._conversation.unanswered_calls()}
        kept: list[Entry] = []
        for entry in new:
            if isinstance(entry, ModelReply):
                blocks: list[Block] = [b for b in entry.blocks if isinstance(b, Text | ToolCall)]
                open_calls.update(call.id for call in Message("assistant", blocks).calls)
                reply = await self._priced(replace(entry, blocks=blocks))
                kept.append(reply)
                self._count(reply)
                self._show_reply(replace(reply, blocks=entry.blocks))
            elif isinstance(entry, CallResult) and entry.call_id in open_calls:
                kept.append(entry)
                self._show_result(entry)
        await self._conversation.append(*kept, State(_KEY, msgspec.to_builtins(marks)))
        if any(isinstance(entry, Cleared | Compacted) for entry in new):
            await crew.of(self._runtime).standing.mark_forgotten()

    async def _priced(self, reply: ModelReply) -> ModelReply:
        """The team's budget must hold also on a worker that knows no price, or a false one."""
        usage, cost = Usage.reported(*astuple(reply.usage)), reply.cost_usd
        if cost is None or cost < 0:
            endpoint = await self._runtime.describe()
            cost = endpoint.info.cost(usage) if reply.model == endpoint.name else None
        return replace(reply, usage=usage, cost_usd=cost)

    def _count(self, reply: ModelReply) -> None:
        runtime = self._runtime
        runtime.turn.model_calls += not reply.purpose
        for spend in (runtime.turn.spend, runtime.spend):
            spend.add(reply.usage, reply.cost_usd)
        for watcher in runtime.seams.spend_watchers:
            watcher(reply)

    def _show_reply(self, reply: ModelReply) -> None:
        for event in replay.as_events([reply] if reply.blocks else [], self._conversation.id):
            if isinstance(event, ToolStarted):
                if event.tool in wire.RELAYED_TOOLS:
                    continue  # it shows when it is run here
                self._shown_calls[event.call_id] = event.tool
            if not replay.is_unknown_outcome(event):
                self._runtime.bus.emit(event)

    def _show_result(self, result: CallResult) -> None:
        if tool := self._shown_calls.pop(result.call_id, None):
            outcome = (result.text, result.is_error, result.diff)
            self._runtime.bus.emit(ToolFinished(result.call_id, tool, *outcome))


def _decoded(bodies: Sequence[str]) -> list[Entry]:
    """A StorageError would say that the fault is in the ledger here."""
    try:
        return [entries.decode(body) for body in bodies]
    except (StorageError, RecursionError) as error:
        raise KetchError(
            "Its conversation in fleet.remote is damaged, or its worker runs a newer ketch."
        ) from error


def _is_news(entry: UserInput | Note) -> bool:
    """A note with a topic is about this machine's tools and settings, and the job has its own."""
    return isinstance(entry, UserInput) or not (entry.topic or entry.text == GO_ON)


def _latest(new: Sequence[Entry], key: str, shape: type[T]) -> T | None:
    values = [entry.value for entry in new if isinstance(entry, State) and entry.key == key]
    try:
        return msgspec.convert(values[-1], shape) if values else None
    except msgspec.ValidationError as error:
        raise KetchError(f"Its worker runs another version of ketch ({error}).") from error
