"""Read one reply from its stream."""

import asyncio
from collections.abc import Callable

import msgspec

from ketch.llm.adapters.wire import Assembler, Framer, garbled
from ketch.llm.failures import Cause, ModelError
from ketch.llm.messages import Delta, Reply
from ketch.llm.transport import Stream

MAX_REPLY_CHARACTERS = 16_000_000
_CLOSING_SECONDS = 0.1


class Reader:
    def __init__(self, framer: Framer, assembler: Assembler, idle_seconds: float) -> None:
        self._framer = framer
        self._assembler = assembler
        self._idle_seconds = idle_seconds

    async def read(
        self, stream: Stream, idle: asyncio.Timeout, listener: Callable[[Delta], None]
    ) -> None:
        clock = asyncio.get_running_loop().time
        size = 0
        while True:
            chunk = await stream.read()
            deltas = self._deltas_in(chunk)
            for delta in deltas:
                size += len(delta.text)
                listener(delta)
            if size > MAX_REPLY_CHARACTERS:
                raise ModelError("the reply is over 16 million characters", Cause.REFUSED)
            if chunk is None:
                return
            if self._assembler.is_done:
                # Reading to the end keeps the connection, but is not worth a wait.
                idle.reschedule(min(idle.when() or float("inf"), clock() + _CLOSING_SECONDS))
            elif deltas:  # pings and comments are no content
                idle.reschedule(clock() + self._idle_seconds)

    def _deltas_in(self, chunk: bytes | None) -> list[Delta]:
        deltas = []
        for data in self._framer.close() if chunk is None else self._framer.feed(chunk):
            if not self._assembler.is_done:  # gateways add trailers in other formats
                deltas += self._assembler.feed(data)
        return deltas


def reply_of(assembler: Assembler) -> Reply:
    """The whole reply, if the ledger can store it and a later request can hold it."""
    reply = assembler.finish()
    try:
        msgspec.json.encode(reply)
    except UnicodeError as error:
        raise garbled("an id, a name or a signature holds half a character") from error
    except RecursionError as error:
        raise garbled("it nests too deeply") from error
    return reply
