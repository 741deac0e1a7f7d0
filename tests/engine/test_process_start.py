import asyncio
import os
from subprocess import PIPE

import pytest

from ketch.engine import processes


@pytest.mark.parametrize("ticks", [2, 3, 4])
def test_a_cancel_in_mid_start_ends_the_children_that_hold_its_pipes(tmp_path, ticks):
    os.mkfifo(fifo := tmp_path / "fifo")

    async def cancelled():
        script = f"(exec 3> {fifo}; exec tail -f /dev/null) & wait"
        starting = asyncio.create_task(processes.start("sh", "-c", script, stdout=PIPE))
        for _ in range(ticks):
            await asyncio.sleep(0)
        with fifo.open() as held:  # which stops the loop until the child runs
            assert starting.cancel()
            await asyncio.wait([starting])
            return starting.cancelled(), held.read()

    assert asyncio.run(cancelled()) == (True, "")
