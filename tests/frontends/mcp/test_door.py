import asyncio
import gc
import socket
from contextlib import AsyncExitStack

import pytest
from frontends.mcp.serving import as_lead, runs

from ketch.features.talkback import feature, wire
from ketch.features.talkback.door import Door
from ketch.features.teams.backends import lanes


@pytest.mark.parametrize("ticks", range(8))
@runs
async def test_a_caller_who_comes_as_it_closes_is_hung_up_on(agent, monkeypatch, ticks):
    runtimes = []

    async def start(runtime):
        runtimes.append(runtime)

    monkeypatch.setattr(feature, "start", start)
    async with as_lead(agent):
        (runtime,) = runtimes
        path = wire.socket_of(runtime.config.paths, runtime.conversation.id)
        with socket.socket(socket.AF_UNIX) as caller, monkeypatch.context() as patch:
            async with AsyncExitStack() as cleanup:
                patch.setattr(runtime, "cleanup", cleanup)
                await Door(runtime).open()
                with lanes.socket_address(path) as address:
                    caller.connect(address)
                for _ in range(ticks):
                    await asyncio.sleep(0)

            assert await asyncio.to_thread(is_hung_up_on, caller)
    gc.collect()  # which warns of a socket that was only dropped


def is_hung_up_on(caller):
    caller.settimeout(10)
    try:
        return caller.recv(1) == b""
    except ConnectionResetError:
        return True
