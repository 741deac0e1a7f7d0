"""Get a key from the person's own command, such as a password manager's."""

import asyncio
import signal
from contextlib import suppress

from ketch.engine import processes
from ketch.engine.warden import WARDEN
from ketch.llm.endpoint import Key
from ketch.llm.failures import Cause, ModelError
from ketch.shielding import within

# Enough to unlock a vault by hand.
TIMEOUT_SECONDS = 60
_MAX_KEY_BYTES = 16_384
_DRAIN_SECONDS = 1


async def run(key: Key) -> str:
    """The first line that it prints. Its output is never quoted, as that may hold the key."""
    process = await processes.start(
        *("/bin/sh", "-c", key.command),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
    )
    with WARDEN.watching(process.pid):
        output = await _output(process, key)
    if process.returncode:
        raise _failure(key, f"ended with exit code {process.returncode}")
    value = output.decode("utf-8-sig", "replace").strip().partition("\n")[0].strip()
    if not (value and value.isascii() and value.isprintable()):
        raise _failure(key, "printed no key")
    return value


async def _output(process: asyncio.subprocess.Process, key: Key) -> bytes:
    assert process.stdout is not None
    output = b""
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while len(output) <= _MAX_KEY_BYTES and (chunk := await process.stdout.read(4096)):
                output += chunk
            if len(output) > _MAX_KEY_BYTES:
                raise _failure(key, "printed over 16 KB")
            await process.wait()
    except TimeoutError:
        raise _failure(key, f"did not finish in {TIMEOUT_SECONDS} s") from None
    finally:
        if process.returncode is None or not process.stdout.at_eof():
            await _kill(process)
    return output


async def _kill(process: asyncio.subprocess.Process) -> None:
    processes.signal_group(process.pid, signal.SIGKILL)
    with suppress(TimeoutError):  # an agent that it has started may keep the pipe
        await within(process.communicate(), _DRAIN_SECONDS)


def _failure(key: Key, problem: str) -> ModelError:
    return ModelError(f"{key.source} {problem}. Run it in a shell to see why", Cause.REFUSED)
