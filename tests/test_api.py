import asyncio

import msgspec
import pytest
from support.model import Reply, call
from support.turns import cancel, only, turn_with

import ketch
from ketch import events


def write():
    return call("Write", file_path="a.txt", content="a")


def test_every_exported_name_exists():
    assert all(getattr(ketch, name) for name in ketch.__all__)
    assert not hasattr(ketch, "Engine")


def test_a_turn_is_numbered_events_that_survive_json(agent):
    turn = agent.turn(Reply("Writing.", [write()], thinking="Hm."), "Done.")

    assert [event.seq for event in turn] == list(range(1, len(turn) + 1))
    assert (type(turn[0]), type(turn[-1])) == (events.TurnStarted, ketch.Result)
    assert "".join(delta.text for delta in only(turn, events.TextDelta)) == "Writing.Done."
    assert msgspec.json.decode(msgspec.json.encode(turn), type=list[events.Event]) == turn


def test_several_listeners_follow_from_any_number_until_the_session_closes(agent, model):
    async def follow(session, after):
        return [event async for event in session.events(after)]

    async def scenario():
        async with agent.session() as session:
            early = asyncio.create_task(follow(session, 0))
            turn = [event async for event in session.prompt("go")]
            late = asyncio.create_task(follow(session, 2))
        return turn, await early, await late

    model.script(write(), "ok")
    turn, early, late = asyncio.run(scenario())
    assert (early, late) == (turn, turn[2:])


def test_a_prompt_yields_no_event_of_an_earlier_turn(agent, model):
    async def scenario():
        async with agent.session() as session:
            session.steer("starts a turn")
            async for event in session.events():
                if isinstance(event, ketch.Result):
                    break
            return [event async for event in session.prompt("second")]

    model.script("one", "two")
    assert [result.result for result in only(asyncio.run(scenario()), ketch.Result)] == ["two"]


def test_the_first_turn_brings_the_warnings_from_start_up(agent):
    agent.settings(modle="x")
    assert "Did you mean model?" in agent.turn("ok")[0].text


async def approve_later(_request):
    return True


@pytest.mark.parametrize(
    ("approve", "is_written"),
    [
        (lambda request: request.input["file_path"] == "a.txt", True),
        (approve_later, True),
        (lambda request: approve_later(request), True),
        (lambda _request: False, False),
        (lambda _request: "no", False),
    ],
)
def test_the_approval_callback_decides(agent, approve, is_written):
    result = agent.turn(write(), "ok", permission_mode="default", approve=approve)[-1]

    assert (agent.project / "a.txt").exists() == is_written
    assert (result.outcome, bool(result.permission_denials)) == ("done", not is_written)


def test_a_callback_that_raises_is_named_and_approves_nothing(agent):
    result = agent.turn(write(), permission_mode="default", approve=lambda _: 1 / 0)[-1]
    assert result.error.startswith("The approve callback failed: ZeroDivisionError")
    assert not (agent.project / "a.txt").exists()


def test_the_first_answer_to_a_request_counts(agent, model):
    async def scenario():
        async with agent.session(permission_mode="default", interactive=True) as session:
            async for event in session.prompt("go"):
                if isinstance(event, events.ApprovalRequest):
                    session.send(events.Answer(event.request_id, False, "use b.txt"))
                    session.send(events.Answer(event.request_id, True))

    model.script(write(), "ok")
    asyncio.run(scenario())
    assert model.last.results == ["Refused: the user declined: use b.txt."]


def test_a_cancel_withdraws_an_open_request(agent, model):
    model.script(write())
    options = {"permission_mode": "default", "interactive": True}
    turn = turn_with(agent, events.ApprovalRequest, cancel, **options)

    assert [event.allowed for event in only(turn, events.RequestAnswered)] == [False]
    assert only(turn, events.ToolFinished)[0].text.startswith("Not run")


def test_cancelling_the_task_that_waits_stops_the_turn(agent, model):
    async def scenario():
        async with agent.session() as session:
            waiting = asyncio.create_task(session.run("go"))
            await asyncio.to_thread(model.stalled.wait, 30)
            waiting.cancel()
            await asyncio.wait([waiting])
            return waiting.cancelled(), (await session.run("again")).result

    model.script(Reply("Half", fault="stall"), "Whole.")
    assert asyncio.run(scenario()) == (True, "Whole.")


def test_misuse_is_explained(agent):
    async def scenario():
        session = agent.session()
        with pytest.raises(ketch.UsageError, match="async with"):
            await session.run("early")
        async with session:
            with pytest.raises(ketch.UsageError, match="empty"):
                await session.run(" ")
            session.send(events.Prompt("one"))
            with pytest.raises(ketch.UsageError, match="A turn is running"):
                session.send(events.Prompt("two"))
        with pytest.raises(ketch.UsageError, match="async with"):
            await session.run("late")
        with pytest.raises(ketch.UsageError, match="opens once"):
            await session.__aenter__()

    asyncio.run(scenario())


def test_a_budget_needs_a_known_price(agent):
    with pytest.raises(ketch.UsageError, match="inputPrice"):
        agent.turn(model="openai/unheard-of", settings={"maxBudget": 1})
