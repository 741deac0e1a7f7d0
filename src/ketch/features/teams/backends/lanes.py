"""JSON lines between a lead and a worker in another process."""

import asyncio
import json
import os
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from ketch.engine.workers import SPEC_VERSION, Report, WorkerSpec
from ketch.errors import KetchError, UsageError

MAX_LINE_BYTES = 200_000_000
# -P keeps the project's files off its import path.
WORKER_COMMAND = (sys.executable, "-P", "-m", "ketch.frontends.worker")
_MAX_SOCKET_PATH = 100
_REPORTS: msgspec.json.Decoder[Report] = msgspec.json.Decoder(Report)


def line_of(message: object) -> bytes:
    if isinstance(message, WorkerSpec):  # its paths and variables need not be UTF-8
        return json.dumps(msgspec.to_builtins(message)).encode() + b"\n"
    return msgspec.json.encode(message) + b"\n"


def spec_in(line: bytes) -> WorkerSpec:
    try:
        fields = json.loads(line)
        version = fields.get("version") if isinstance(fields, dict) else None
        if version != SPEC_VERSION:
            raise UsageError(
                f"This worker takes a spec of version {SPEC_VERSION}, not {version}. "
                "Run the same ketch on both sides."
            )
        return msgspec.convert(fields, WorkerSpec)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The first line is not a worker's spec: {error}.") from error


async def reports_from(reader: asyncio.StreamReader) -> AsyncIterator[Report]:
    try:
        while (line := await reader.readline()).endswith(b"\n"):  # a killed one may stop short
            yield _REPORTS.decode(line)
    except ConnectionError:
        return
    except ValueError as error:
        raise KetchError(f"it sent a line that cannot be read ({error})") from error


@contextmanager
def socket_address(path: Path) -> Iterator[str]:
    """A name for the socket that is short enough, however deep its folder is."""
    if len(bytes(path)) <= _MAX_SOCKET_PATH:
        yield str(path)
        return
    if sys.platform != "linux":
        raise KetchError(f"{path} is too long for a socket. Set KETCH_STATE_DIR to a short path.")
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)
