import asyncio
import os
from subprocess import PIPE

import pytest
from support.model import call

from ketch.engine import key_command, processes
from ketch.llm.endpoint import Key

STARTERS = {
    "streams": lambda script: processes.start("sh", "-c", script, stdout=PIPE),
    "protocol": lambda script: processes.start_with(asyncio.SubprocessProtocol, "sh", "-c", script),
    "key": lambda script: key_command.run(Key(command=script)),
}


@pytest.mark.parametrize("starter", STARTERS)
@pytest.mark.parametrize("ticks", [2, 3, 4])
def test_a_cancel_in_mid_start_ends_the_children_that_hold_its_pipes(tmp_path, ticks, starter):
    os.mkfifo(fifo := tmp_path / "fifo")

    async def cancelled():
        script = f"(exec 3> {fifo}; exec tail -f /dev/null) & wait"
        starting = asyncio.create_task(STARTERS[starter](script))
        for _ in range(ticks):
            await asyncio.sleep(0)
        with fifo.open() as held:  # which stops the loop until the child runs
            assert starting.cancel()
            await asyncio.wait([starting])
            return starting.cancelled(), held.read()

    assert asyncio.run(cancelled()) == (True, "")


@pytest.mark.parametrize("kind", ["hook", "sensor", "MCP server", "key command", "search"])
def test_a_program_that_ketch_waits_for_ends_when_ketch_is_killed(agent, model, monkeypatch, kind):
    os.mkfifo(fifo := agent.project / "fifo")
    command = f"exec 3> {fifo}; sleep 1000 & echo started >&3; wait"
    step = call("Write", file_path="a.txt", content="a")
    match kind:
        case "hook":
            agent.settings(hooks={"PostToolUse": [{"hooks": [{"command": command}]}]})
        case "sensor":
            agent.settings(sensors=[{"name": "slow", "command": command, "sandbox": False}])
        case "MCP server":
            agent.settings(mcpServers={"deaf": {"command": "sh", "args": ["-c", command]}})
            step = call("mcp__deaf__any")
        case "key command":
            agent.settings(providers={"anthropic": {"apiKeyCommand": command}})
        case "search":
            agent.write("bin/rg", f"#!/bin/sh\n{command}").chmod(0o755)
            monkeypatch.setenv("PATH", str(agent.project / "bin"), prepend=os.pathsep)
            step = call("Grep", pattern="a")
    model.script(step)

    with agent.start("--yolo", "go") as process, fifo.open() as held:
        assert held.readline() == "started\n"
        agent.run("--version")  # by the end of which ketch has long told its warden
        process.kill()
        assert held.read() == ""  # which waits for all that have it open
