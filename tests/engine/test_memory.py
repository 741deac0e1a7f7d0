import asyncio
import gc

import pytest
from support.model import call

from ketch.engine import garbage
from ketch.engine.tools import Invocation


@pytest.fixture
def collector():
    thresholds, callbacks = gc.get_threshold(), gc.callbacks[:]
    gc.callbacks.clear()  # a command that an earlier test ran in this process has left its own
    yield
    gc.enable()
    gc.set_threshold(*thresholds)
    gc.callbacks[:] = callbacks


@pytest.mark.usefixtures("collector")
def test_an_edit_and_its_copy_of_the_file_go_without_waiting_for_the_collector(agent, model):
    agent.write("a.txt", "one\n")
    edits = [call("Edit", file_path="a.txt", old_string="\n", new_string="!\n") for _ in range(5)]
    model.script(*edits, "done")

    async def still_held():
        async with agent.session() as session:
            gc.disable()
            await session.run("go")
            return {each.id for each in gc.get_objects() if isinstance(each, Invocation)}

    assert not asyncio.run(still_held()) & {each.id for each in edits[:-1]}
    assert (agent.project / "a.txt").read_text() == "one!!!!!\n"


@pytest.mark.usefixtures("collector")
@pytest.mark.parametrize(("seconds", "threshold"), [(1000, 50_000), (0, 2000)])
def test_garbage_is_looked_for_rarely_only_while_ketch_starts(monkeypatch, seconds, threshold):
    monkeypatch.setattr(garbage, "_START_SECONDS", seconds)
    garbage.spare_the_start()
    gc.collect(0)
    assert gc.get_threshold()[0] == threshold
