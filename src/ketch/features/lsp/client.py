"""What a server sends of its own accord: requests to answer, diagnostics and progress."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from ketch.features.lsp import wire
from ketch.features.lsp.source import Source

_ACKNOWLEDGED = (
    "client/unregisterCapability",
    "window/workDoneProgress/create",
    "window/showMessageRequest",
    *(
        f"workspace/{kind}/refresh"
        for kind in ("diagnostic", "semanticTokens", "inlayHint", "codeLens")
    ),
)


class Report(msgspec.Struct, frozen=True):
    """Diagnostics, with the text that their positions are in."""

    source: Source
    # None if the server has said nothing of the file.
    diagnostics: list[wire.Diagnostic] | None


class Document(msgspec.Struct):
    source: Source
    version: int
    # Until when its diagnostics are expected.
    due_at: float
    published: Report | None = None
    published_at: float = 0


class Client:
    def __init__(self, root: Path, settings: dict[str, Any]) -> None:
        self.folders = [{"uri": root.as_uri(), "name": root.name}]
        # The open ones, least recently used first.
        self.documents: dict[Path, Document] = {}
        self.registered: set[str] = set()
        # The tokens of the work that the server has announced, and not yet finished.
        self.working_on: set[int | str] = set()
        self.finished_work_at = 0.0
        self.has_published = False
        self._settings = settings
        self._news = asyncio.Event()

    def handlers(self) -> dict[str, Callable[[Any], Any]]:
        return {
            **dict.fromkeys(_ACKNOWLEDGED, lambda _params: None),
            "client/registerCapability": self._register,
            "workspace/configuration": self._configuration,
            "workspace/workspaceFolders": lambda _params: self.folders,
            # Files change only through tools, which are approved and can be undone.
            "workspace/applyEdit": lambda _params: {"applied": False},
            "window/showDocument": lambda _params: {"success": False},
            "textDocument/publishDiagnostics": self._publish,
            "$/progress": self._progress,
        }

    def wake(self) -> None:
        self._news.set()

    async def wait_for_news(self, seconds: float) -> None:
        self._news.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._news.wait()

    def _register(self, params: Any) -> None:
        asked = msgspec.convert(params, wire.Registrations)
        self.registered |= {each.method for each in asked.registrations}
        self.wake()

    def _configuration(self, params: Any) -> list[Any]:
        answers = []
        for item in msgspec.convert(params, wire.ConfigurationRequest).items:
            value: Any = self._settings
            for key in item.section.split(".") if item.section else []:
                value = value.get(key) if isinstance(value, dict) else None
            answers.append(self._settings.get(item.section or "", value))
        return answers

    def _publish(self, params: Any) -> None:
        published = msgspec.convert(params, wire.Published)
        self.has_published = True
        path = wire.path_of(published.uri)
        document = self.documents.get(path) if path else None
        if document is not None and published.version in (None, 0, document.version):
            document.published = Report(document.source, published.diagnostics or [])
            document.published_at = time.monotonic()
            self.wake()

    def _progress(self, params: Any) -> None:
        progress = msgspec.convert(params, wire.Progress)
        if progress.value.kind == "begin":
            self.working_on.add(progress.token)
        elif progress.value.kind == "end":
            self.working_on.discard(progress.token)
            self.finished_work_at = time.monotonic()
        self.wake()
