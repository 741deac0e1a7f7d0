"""The ledger refuses entries, as on a full disk, and later takes them again."""

import asyncio
import errno
import sqlite3
from contextlib import closing

import pytest
from support.model import call
from support.turns import cancel, only, turn_with

from ketch.engine import entries
from ketch.engine.conversation import Conversation
from ketch.engine.entries import Note
from ketch.errors import StorageError
from ketch.events import Notice, SteerChanged, ToolOutput, ToolStarted, TurnStarted
from ketch.store.ledger import Ledger, SessionRecord

REFUSE = (
    "CREATE TRIGGER refuse BEFORE INSERT ON entries WHEN new.body LIKE '%{}%' "
    "BEGIN SELECT raise(ABORT, 'no room'); END"
)


def sql(home, statement):
    with closing(sqlite3.connect(home / "ketch.db")) as db:
        db.execute(statement)


@pytest.mark.parametrize("refused", ["my steer", "call_result"])
def test_a_steer_that_cannot_be_stored_is_handed_back(agent, model, refused):
    agent.turn("ok")
    sql(agent.home, REFUSE.format(refused))
    model.script(call("Bash", command="true"))

    events = turn_with(agent, ToolStarted, lambda session: session.steer("my steer"))

    assert [event.state for event in only(events, SteerChanged)] == ["queued", "withdrawn"]
    assert events[-1].outcome == "failed"


def test_a_prompt_that_cannot_be_stored_says_so_and_its_notes_wait(agent, model):
    agent.turn("ok")
    sql(agent.home, REFUSE.format("too much"))
    model.script("ok")

    async def twice():
        async with agent.session() as session:
            session._engine.runtime.tell_model("A job has ended.")
            refused = [event async for event in session.prompt("too much")]
            return refused, [event async for event in session.prompt("less")]

    refused, taken = asyncio.run(twice())

    assert "before the prompt was stored" in only(refused, Notice)[-1].text
    assert (refused[-1].outcome, taken[-1].outcome) == ("failed", "done")
    assert "A job has ended." in model.last.user_text
    assert "too much" not in model.last.user_text


def test_a_prompt_that_is_cancelled_before_it_is_stored_says_so(agent):
    hook = {"type": "command", "command": "sleep 100"}
    agent.settings(hooks={"UserPromptSubmit": [{"hooks": [hook]}]})

    def cancel_soon(session):
        asyncio.get_running_loop().call_soon(session.cancel)

    events = turn_with(agent, TurnStarted, cancel_soon)

    assert "before the prompt was stored" in only(events, Notice)[-1].text
    assert events[-1].outcome == "interrupted"


@pytest.mark.parametrize("how", ["soon", "cancelled"])
def test_memory_and_ledger_agree_after_a_failure_that_nobody_awaited(tmp_path, how):
    async def work():
        record = SessionRecord("a" * 32, "project")
        async with Ledger.open(tmp_path / "ketch.db") as ledger, ledger.writer(record) as writer:
            sql(tmp_path, REFUSE.format("too much"))
            conversation = Conversation(writer, [])
            if how == "soon":
                conversation.append_soon(Note("too much"))
            else:
                appending = asyncio.create_task(conversation.append(Note("too much")))
                await asyncio.sleep(0)
                appending.cancel()
            with pytest.raises(StorageError):
                await conversation.append(Note("builds on it"))
            await conversation.append(Note("later"))
            stored = await ledger.entries(record.id)
            return conversation.entries, [entries.decode(each.body) for each in stored]

    assert asyncio.run(work()) == ([Note("later")], [Note("later")])


def test_a_lost_checkpoint_of_an_interrupted_call_does_not_fail_the_next_turn(agent, model):
    agent.turn("ok")
    sql(agent.home, REFUSE.format('"type":"checkpoint"'))
    model.script(call("Bash", command="echo begun > a.txt; echo begun; sleep 100"), "fine")

    async def twice():
        async with agent.session() as session:
            async for event in session.prompt("first"):
                if isinstance(event, ToolOutput):
                    session.cancel()
            return await session.run("second")

    assert asyncio.run(twice()).result == "fine"


def test_a_prompt_that_is_cancelled_at_once_says_so(agent):
    events = turn_with(agent, TurnStarted, cancel)

    assert "before the prompt was stored" in only(events, Notice)[-1].text


def test_a_steer_that_crashes_a_guard_is_handed_back_and_the_turn_ends(agent, model):
    async def guard(_text):
        raise OSError(errno.ENOSPC, "No space left on device")

    def act(session):
        session._engine.runtime.seams.prompt_guards.append(guard)
        session.steer("my steer")

    model.script(call("Bash", command="true"))

    events = turn_with(agent, ToolStarted, act)

    assert [event.state for event in only(events, SteerChanged)] == ["queued", "withdrawn"]
    assert "No space left" in events[-1].error
