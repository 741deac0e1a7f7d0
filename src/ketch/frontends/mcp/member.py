"""With --member: pass each call to the running session of the agent that makes it."""

import asyncio
import re
from contextlib import closing

import msgspec

from ketch.config.paths import Paths
from ketch.errors import KetchError, UsageError
from ketch.features.talkback import wire
from ketch.features.teams.backends import lanes
from ketch.frontends.mcp.backend import NAMES_NOTE

_RESPONSES: msgspec.json.Decoder[wire.Response] = msgspec.json.Decoder(wire.Response)


class Member:
    instructions = f"Your team's mail and tasks in ketch. {NAMES_NOTE}"

    def __init__(self, paths: Paths, session_id: str) -> None:
        if not re.fullmatch(r"[0-9a-f]{32}", session_id):
            raise UsageError("--member takes a whole session id, of 32 characters 0-9 and a-f.")
        self._id = session_id
        self._socket = wire.socket_of(paths, session_id)

    async def require_running(self) -> None:
        _, writer = await self._connect()
        writer.close()

    async def offers(self) -> list[wire.Offer]:
        response = await self._ask(wire.ListOffers(), lambda _text: None)
        if isinstance(response, wire.Reply):
            raise KetchError(response.text)
        return response.offers

    async def call(self, call: wire.Call, report: wire.Reporter) -> wire.Reply:
        response = await self._ask(call, report)
        assert isinstance(response, wire.Reply)
        return response

    async def _ask(
        self, question: wire.Question, report: wire.Reporter
    ) -> wire.Offers | wire.Reply:
        reader, writer = await self._connect()
        ended = f"Session {self._id[:8]} ended before it answered."
        with closing(writer):
            writer.write(lanes.line_of(question))
            try:
                while (line := await reader.readline()).endswith(b"\n"):
                    response = _RESPONSES.decode(line)
                    if not isinstance(response, wire.Progress):
                        return response
                    report(response.text)
            except ConnectionError as error:
                raise KetchError(ended) from error
        raise KetchError(ended)

    async def _connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        try:
            with lanes.socket_address(self._socket) as address:
                return await asyncio.open_unix_connection(address, limit=lanes.MAX_LINE_BYTES)
        except (FileNotFoundError, ConnectionRefusedError) as error:
            raise UsageError(
                f"Session {self._id[:8]} is no running agent of another vendor, in the ketch of "
                f"{self._socket.parent.parent}. ketch itself passes --member to those it starts."
            ) from error
