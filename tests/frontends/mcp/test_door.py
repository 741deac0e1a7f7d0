import asyncio
import gc
import socket
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from frontends.mcp.serving import as_lead, runs

from ketch.features.talkback import feature, wire
from ketch.features.talkback.door import Door
from ketch.features.teams.backends import lanes


@pytest.fixture
def closed_door(agent, monkeypatch):
    """Gives a door, its socket's path, and the stack that closes it."""
    runtimes = []

    async def start(runtime):
        runtimes.append(runtime)

    @asynccontextmanager
    async def made():
        async with as_lead(agent), AsyncExitStack() as cleanup:
            (runtime,) = runtimes
            path = wire.socket_of(runtime.config.paths, runtime.conversation.id)
            with monkeypatch.context() as patch:
                patch.setattr(runtime, "cleanup", cleanup)
                yield Door(runtime), path, cleanup
        gc.collect()  # which warns of a socket that was only dropped

    monkeypatch.setattr(feature, "start", start)
    return made


@pytest.mark.parametrize("ticks", range(8))
@runs
async def test_a_caller_who_comes_as_it_closes_is_hung_up_on(closed_door, ticks):
    async with closed_door() as (door, path, cleanup):
        await door.open()
        with socket.socket(socket.AF_UNIX) as caller, lanes.socket_address(path) as address:
            caller.connect(address)
            for _ in range(ticks):
                await asyncio.sleep(0)
            await cleanup.aclose()

            assert await asyncio.to_thread(is_hung_up_on, caller)


@runs
async def test_a_cancel_as_it_opens_leaves_nothing_listening(closed_door):
    async with closed_door() as (door, path, cleanup):
        opening = asyncio.create_task(door.open())
        while not path.exists():
            await asyncio.sleep(0)
        opening.cancel()
        await asyncio.wait([opening])
        kept = path.rename(path.with_suffix(".kept"))
        await cleanup.aclose()

        require_refusal(kept)


@runs
async def test_a_cancel_as_it_closes_leaves_nothing_listening(closed_door):
    async with closed_door() as (door, path, cleanup):
        await door.open()
        kept = path.rename(path.with_suffix(".kept"))
        closing = asyncio.create_task(cleanup.aclose())
        await asyncio.sleep(0)
        closing.cancel()
        await asyncio.wait([closing])

        require_refusal(kept)


def require_refusal(path):
    with (
        socket.socket(socket.AF_UNIX) as caller,
        lanes.socket_address(path) as address,
        pytest.raises(ConnectionRefusedError),
    ):
        caller.connect(address)


def is_hung_up_on(caller):
    caller.settimeout(10)
    try:
        return caller.recv(1) == b""
    except ConnectionResetError:
        return True
