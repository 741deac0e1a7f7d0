"""The editor's buffers, for the file tools."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from acp import Client, RequestError

from ketch.engine.approvals import Responders
from ketch.engine.runtime import Runtime
from ketch.engine.session import EngineSession
from ketch.engine.workers import WorkerSpec
from ketch.engine.workspace import Editor
from ketch.errors import ToolError

log = logging.getLogger(__name__)
_PATIENCE_SECONDS = 30


class ClientEditor:
    def __init__(self, client: Client, session_id: str, may_write: bool) -> None:
        self._client = client
        self._session_id = session_id
        self._may_write = may_write
        self.opened_at = time.time()

    async def read(self, path: Path) -> str | None:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                answer = await self._client.read_text_file(self._session_id, str(path))
        except RequestError as error:  # as for a file that is new, or outside its project
            log.debug("The editor has no text for %s: %s", path, error)
            return None
        except TimeoutError as error:
            raise ToolError(f"The editor did not answer when asked for {path}.") from error
        return answer.content

    async def write(self, path: Path, text: str) -> bool:
        if not self._may_write:
            return False
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await self._client.write_text_file(self._session_id, str(path), text)
        except (RequestError, TimeoutError) as error:
            log.warning("The editor did not take %s: %r", path, error)
            return False
        return True


def attach(runtime: Runtime, editor: Editor) -> None:
    """To a session, and to the agents that it starts in this process."""
    runtime.workspace.editor = editor
    open_worker = runtime.seams.open_worker
    if open_worker is None:
        return

    @asynccontextmanager
    async def with_editor(spec: WorkerSpec, responders: Responders) -> AsyncIterator[EngineSession]:
        async with open_worker(spec, responders) as worker:
            # The person is not typing in an agent's own worktree.
            if worker.runtime.workspace.root == runtime.workspace.root:
                attach(worker.runtime, editor)
            yield worker

    runtime.seams.open_worker = with_editor
