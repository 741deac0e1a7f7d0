"""One running server: its handshake, its view of the files, and its answers."""

import asyncio
import os
import time
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from ketch.engine.workspace import Workspace
from ketch.features.lsp import disk, source, wire
from ketch.features.lsp.catalog import Program
from ketch.features.lsp.client import Client, Document, Report
from ketch.features.lsp.failures import RefusalError, ServerError
from ketch.features.lsp.source import Source

if TYPE_CHECKING:
    from ketch.features.lsp.connection import Connection

ANSWER_SECONDS = 60
MAX_OPEN_DOCUMENTS = 12
# Some servers publish nothing for a clean file, or when its diagnostics stay the same.
FIRST_PUBLICATION_SECONDS = 5.0
NEXT_PUBLICATION_SECONDS = 2.0
UNLIKELY_PUBLICATION_SECONDS = 0.5
# Others publish in parts, such as syntax and then types.
SETTLING_SECONDS = 0.25
_ANNOUNCED_WORK_SECONDS = 20
_RETRY_PAUSES = (0.05, 0.2, 0.5, 1, 2, 4)
_PULL = "textDocument/diagnostic"


class Server:
    connection: "Connection"

    def __init__(self, program: Program, workspace: Workspace) -> None:
        self._program = program
        self._workspace = workspace
        self._root = workspace.root
        self._client = Client(self._root, program.definition.settings)
        self.documents = self._client.documents
        self._capabilities = wire.Capabilities()
        self._stamps: disk.Stamps = {}
        self._versions = count(1)
        self._has_just_timed_out = False
        self.may_be_stale = False

    async def start(self) -> None:
        module, self._stamps = await asyncio.gather(
            asyncio.to_thread(import_module, "ketch.features.lsp.connection"),
            disk.scan(self._root, self._workspace.environ),
        )
        handlers = self._client.handlers()
        self.connection = await module.Connection.open(self._program, self._root, handlers)
        self.connection.ended.add_done_callback(lambda _ended: self._client.wake())
        definition = self._program.definition
        params = {
            "processId": os.getpid(),
            "clientInfo": {"name": "ketch"},
            "rootPath": str(self._root),
            "rootUri": self._root.as_uri(),
            "workspaceFolders": self._client.folders,
            "capabilities": wire.CLIENT_CAPABILITIES,
            "initializationOptions": definition.initialization_options or {},
        }
        try:
            self._capabilities = (
                await self.ask("initialize", params, wire.Initialized)
            ).capabilities
        except BaseException:
            self.connection.kill()
            await asyncio.shield(self.connection.ended)
            raise
        self.connection.notify("initialized", {})
        # Some servers do nothing until they have been configured.
        settings = {"settings": definition.settings}
        self.connection.notify("workspace/didChangeConfiguration", settings)

    @property
    def encoding(self) -> str:
        return self._capabilities.position_encoding or "utf-16"

    async def ask(self, method: str, params: object, shape: Any) -> Any:
        for pause in _RETRY_PAUSES:
            try:
                return await self._ask_once(method, params, shape)
            except RefusalError as refusal:
                if not refusal.is_temporary:
                    raise
            await asyncio.sleep(pause)
        return await self._ask_once(method, params, shape)

    async def _ask_once(self, method: str, params: object, shape: Any) -> Any:
        try:
            answer = await self.connection.request(method, params, ANSWER_SECONDS)
        except TimeoutError as error:
            problem = f"did not answer within {ANSWER_SECONDS} seconds"
            if self._has_just_timed_out:
                self.connection.kill(problem)
                await asyncio.shield(self.connection.ended)
            self._has_just_timed_out = True
            raise ServerError(problem) from error
        self._has_just_timed_out = False
        try:
            return msgspec.convert(answer, shape)
        except (msgspec.ValidationError, RecursionError) as error:
            raise ServerError(f"sent a malformed answer: {error}") from error

    def show(self, path: Path, text: Source) -> None:
        """Make the text the server's view of the file, whatever is on disk."""
        document = self.documents.pop(path, None)
        if document is None or document.source.text != text.text:
            version = next(self._versions)
            named = {"uri": path.as_uri(), "version": version}
            if document is None:
                opened = named | {"languageId": self._program.language_of(path), "text": text.text}
                self.connection.notify("textDocument/didOpen", {"textDocument": opened})
            else:
                change = {"textDocument": named, "contentChanges": [{"text": text.text}]}
                self.connection.notify("textDocument/didChange", change)
            published = document.published if document else None
            due_at = time.monotonic() + self._patience(is_opening=document is None)
            document = Document(text, version, due_at, published)
        self.documents[path] = document
        if len(self.documents) > MAX_OPEN_DOCUMENTS:
            self._close(next(iter(self.documents)))

    def _patience(self, is_opening: bool) -> float:
        if is_opening:
            return FIRST_PUBLICATION_SECONDS
        has_published = self._client.has_published
        return NEXT_PUBLICATION_SECONDS if has_published else UNLIKELY_PUBLICATION_SECONDS

    async def saved(self, path: Path) -> None:
        """The open text is now on disk. Some servers run their slower checks only then."""
        uri = path.as_uri()
        if self._capabilities.wants_saves:
            params = {"textDocument": {"uri": uri}, "text": self.documents[path].source.text}
            self.connection.notify("textDocument/didSave", params)
        if stamp := await asyncio.to_thread(disk.stamp_of, path):
            event = {
                "uri": uri,
                "type": disk.CHANGED if str(path) in self._stamps else disk.CREATED,
            }
            self._stamps[str(path)] = stamp
            self.connection.notify("workspace/didChangeWatchedFiles", {"changes": [event]})

    def _close(self, path: Path) -> None:
        del self.documents[path]
        self.connection.notify("textDocument/didClose", {"textDocument": {"uri": path.as_uri()}})

    async def catch_up(self, except_for: Path | None = None) -> None:
        """Tell the server what has changed on disk."""
        others = [path for path in self.documents if path != except_for]
        texts = await asyncio.to_thread(lambda: [source.load_if_text(path) for path in others])
        for path, text in zip(others, texts, strict=True):
            if text is None:
                self._close(path)
            elif text.text != self.documents[path].source.text:
                self.show(path, text)
                await self.saved(path)
        if self.may_be_stale:
            await self._report_changed_files()

    async def _report_changed_files(self) -> None:
        self.may_be_stale = False
        try:
            stamps = await disk.scan(self._root, self._workspace.environ)
            events = await asyncio.to_thread(self._events, stamps)
        except asyncio.CancelledError:
            self.may_be_stale = True
            raise
        self._stamps = stamps
        if events:
            self.connection.notify("workspace/didChangeWatchedFiles", {"changes": events})

    def _events(self, stamps: disk.Stamps) -> list[dict[str, object]]:
        changed = disk.changes(self._stamps, stamps).items()
        return [{"uri": Path(name).as_uri(), "type": kind} for name, kind in changed]

    async def finish_work(self) -> None:
        """Answers are incomplete while a server is indexing."""
        deadline = time.monotonic() + _ANNOUNCED_WORK_SECONDS
        while self._client.working_on and not self.connection.ended.done():
            if time.monotonic() >= deadline:
                self._client.working_on.clear()  # it may never end, so it is awaited only once
            else:
                await self._client.wait_for_news(deadline - time.monotonic())

    @property
    def _can_pull(self) -> bool:
        is_offered = self._capabilities.diagnostic_provider not in (None, False)
        return is_offered or _PULL in self._client.registered

    async def diagnose(self, path: Path) -> Report:
        """Of an open document."""
        document = self.documents[path]
        while not self._can_pull:
            await self.finish_work()
            if self.connection.ended.done():
                raise ServerError(self.connection.ended.result())
            seconds = self._settles_at(document) - time.monotonic()
            if seconds <= 0:
                return document.published or Report(document.source, None)
            await self._client.wait_for_news(seconds)
        params = {"textDocument": {"uri": path.as_uri()}}
        pulled = await self.ask(_PULL, params, wire.Pulled | None)
        return Report(document.source, pulled.items if pulled else [])

    def _settles_at(self, document: Document) -> float:
        if document.published_at:
            return max(document.published_at, self._client.finished_work_at) + SETTLING_SECONDS
        return document.due_at
