import asyncio

import pytest

from ketch.shielding import within


def test_a_cancel_that_comes_with_the_result_is_not_lost():
    async def race():
        result = asyncio.get_running_loop().create_future()
        waiting = asyncio.create_task(within(result, 60))
        await asyncio.sleep(0)  # lets it begin to wait
        result.set_result("done")
        waiting.cancel()
        await asyncio.wait([waiting])
        return waiting

    assert asyncio.run(race()).cancelled()


def test_work_that_takes_too_long_is_cancelled():
    async def wait():
        never = asyncio.get_running_loop().create_future()
        with pytest.raises(TimeoutError):
            await within(never, 0)
        return never

    assert asyncio.run(wait()).cancelled()
