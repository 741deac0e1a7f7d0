import asyncio
import os
from subprocess import PIPE

import pytest
from support.model import call

from ketch.engine import processes
from ketch.llm import key_command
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


@pytest.mark.parametrize("kind", ["hook", "sensor"])
def test_hooks_and_sensors_end_when_ketch_is_killed(agent, model, kind):
    os.mkfifo(fifo := agent.project / "fifo")
    command = f"exec 3> {fifo}; sleep 1000 & echo started >&3; wait"
    if kind == "hook":
        agent.settings(
            hooks={"PostToolUse": [{"hooks": [{"type": "command", "command": command}]}]}
        )
    else:
        agent.settings(sensors=[{"name": "slow", "command": command, "sandbox": False}])
    model.script(call("Write", file_path="a.txt", content="a"))

    with agent.start("--yolo", "go") as process, fifo.open() as held:
        assert held.readline() == "started\n"
        agent.run("--version")  # by the end of which ketch has long told its warden
        process.kill()
        assert held.read() == ""  # which waits for all that have it open
