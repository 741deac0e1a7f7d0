"""The socket at which a session that another program runs takes that program's calls.

They run here, and not in `ketch mcp serve`, so they have just this session's rights, hooks,
worktree and budget, and their approvals go where its others do.
"""

import asyncio
import logging

import msgspec

from ketch.config.paths import make_private_folder
from ketch.engine.runtime import Runtime
from ketch.errors import KetchError
from ketch.features.talkback import wire
from ketch.features.talkback.service import Service
from ketch.features.teams.backends import lanes

log = logging.getLogger(__name__)
_TICKS_TO_ADMIT = 3
_QUESTIONS: msgspec.json.Decoder[wire.Question] = msgspec.json.Decoder(wire.Question)


class Door:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._service = Service(runtime)
        self._socket = wire.socket_of(runtime.config.paths, runtime.conversation.id)
        self._visits: set[asyncio.Task[None]] = set()

    async def open(self) -> None:
        try:
            await asyncio.to_thread(make_private_folder, self._socket.parent)
            # Not awaited, so that a worker that is killed as it closes leaves none behind.
            self._runtime.cleanup.callback(self._socket.unlink, missing_ok=True)
            # This replaces one that a crash has left. The session's lease rules out a live one.
            with lanes.socket_address(self._socket) as address:
                server = await asyncio.start_unix_server(
                    self._admit, address, limit=lanes.MAX_LINE_BYTES, start_serving=False
                )
            # Before it serves, which is the first step that a cancel can cut short.
            self._runtime.cleanup.push_async_callback(self._close, server)
            await server.start_serving()
        except (KetchError, OSError) as error:
            self._runtime.warn(f"The agent has no tools for mail and tasks: {error}")

    async def _close(self, server: asyncio.Server) -> None:
        # asyncio drops, unclosed, a caller whom it is still setting up when its server closes.
        for listener in server.sockets:
            asyncio.get_running_loop().remove_reader(listener.fileno())
        try:
            for _ in range(_TICKS_TO_ADMIT):
                await asyncio.sleep(0)
        finally:
            server.close()
            for visit in self._visits:
                visit.cancel()
        await asyncio.gather(*self._visits, return_exceptions=True)

    def _admit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        visit = asyncio.create_task(self._serve(reader, writer))
        self._visits.add(visit)
        visit.add_done_callback(self._visits.discard)
        visit.add_done_callback(lambda _: writer.close())  # even if it is cancelled unstarted

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        tasks: list[asyncio.Task[object]] = []
        try:
            if line := await reader.readline():  # a knock says nothing
                tasks.append(asyncio.create_task(self._answer(_QUESTIONS.decode(line), writer)))
                tasks.append(asyncio.create_task(reader.read(1)))
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        except (ValueError, ConnectionError) as error:
            log.warning("A request on %s could not be read: %s", self._socket, error)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _answer(self, question: wire.Question, writer: asyncio.StreamWriter) -> None:
        def send(response: wire.Response) -> None:
            writer.write(lanes.line_of(response))

        try:
            if isinstance(question, wire.Call):
                call = await asyncio.to_thread(self._redacted, question)
                send(await self._service.call(call, lambda text: send(wire.Progress(text))))
            else:
                send(wire.Offers(await self._service.offers()))
        except Exception as error:
            log.exception("A request on %s failed", self._socket)
            send(wire.Reply(f"Internal error: {error!r}", is_error=True))

    def _redacted(self, call: wire.Call) -> wire.Call:
        """The program's model has seen results as they were, and other models read its mail."""
        texts = {key: value for key, value in call.arguments.items() if isinstance(value, str)}
        redacted = {key: self._runtime.secrets.redact(text) for key, text in texts.items()}
        return wire.Call(call.name, call.arguments | redacted)
