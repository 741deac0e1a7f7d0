"""Keep stdin and stdout for the protocol alone."""

import asyncio
import logging
import os
import stat
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import BinaryIO, NamedTuple

from ketch.errors import UsageError
from ketch.shielding import within

log = logging.getLogger(__name__)
_BUFFER_BYTES = 1 << 24
_FLUSH_SECONDS = 2


class Pipes(NamedTuple):
    incoming: BinaryIO
    outgoing: BinaryIO


def claim() -> Pipes:
    """From now on, whatever prints goes to stderr, and whatever reads gets nothing."""
    if not (_is_stream(0) and _is_stream(1)):
        raise UsageError("An editor starts `ketch acp`. Its input and output must be pipes.")
    pipes = Pipes(os.fdopen(os.dup(0), "rb", 0), os.fdopen(os.dup(1), "wb", 0))
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.dup2(2, 1)
    return pipes


def _is_stream(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


@asynccontextmanager
async def streams(pipes: Pipes) -> AsyncIterator[tuple[asyncio.StreamReader, asyncio.StreamWriter]]:
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(_BUFFER_BYTES)
    reading, _ = await loop.connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), pipes.incoming
    )
    # This is the one public protocol that lets a StreamWriter wait for a slow reader.
    writing, protocol = await loop.connect_write_pipe(
        lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), pipes.outgoing
    )
    writer = asyncio.StreamWriter(writing, protocol, None, loop)
    try:
        yield reader, writer
    finally:
        reading.close()
        writer.close()
        try:
            await within(writer.wait_closed(), _FLUSH_SECONDS)
        except OSError as error:
            log.debug("The editor did not take the last messages: %r", error)
