import asyncio
import itertools
import json
import random

import pytest
from support.model import Call, HttpError, Reply, call
from support.pictures import PNG

import ketch


def reasoning(request):
    return [block["thinking"] for _, block in request.blocks[2:] if block["type"] == "thinking"]


def test_a_resume_extends_the_request_and_replays_signed_reasoning(agent, model):
    agent.write("KETCH.md", "Use tabs.")
    agent.turn(Reply(thinking="Look.", calls=[call("Glob", pattern="*")]), "one")
    agent.write("KETCH.md", "Use spaces.")

    def extra():
        return "x"

    changes = {"permission_mode": "plan", "context": "review", "tools": [extra]}
    assert agent.turn("two", resume=True, **changes)[-1].outcome == "done"

    model.assert_append_only()
    assert reasoning(model.last) == ["Look."]
    for news in ("Use spaces.", "Plan mode", "Focus: review", "extra"):
        assert news in model.last.user_text


def test_a_resumed_session_keeps_its_model(agent, model):
    agent.turn("one", model="gpt-4.1")
    agent.turn("two", resume=True)
    assert model.last.body["model"] == "gpt-4.1"


@pytest.mark.parametrize("other", ["opus", "gpt-4.1"])
def test_a_model_switch_keeps_the_history_and_drops_its_reasoning(agent, model, other):
    agent.write("a.txt", "content")
    agent.turn(Reply(thinking="Private.", calls=[call("Read", file_path="a.txt")]), "one")
    agent.turn("two", resume=True, model=other)
    agent.turn("three", resume=True, model="sonnet")

    for request in model.requests[2:]:
        assert request.results == ["content"]
        assert "Private." not in str(request.body)


def test_refused_reasoning_is_dropped_for_good(agent, model):
    agent.turn(Reply("one", thinking="Old."))
    refusal = HttpError(400, "Invalid signature in thinking block")
    assert agent.turn(refusal, Reply("two", thinking="New."), resume=True)[-1].result == "two"
    agent.turn("three", resume=True)
    assert reasoning(model.last) == ["New."]


def test_a_repair_is_tried_once(agent, model):
    agent.turn(Reply("one", thinking="Old."))
    refusal = HttpError(400, "Invalid signature in thinking block")
    assert agent.turn(refusal, refusal, "unused", resume=True)[-1].outcome == "failed"
    assert len(model.requests) == 3


def test_a_refused_image_goes_with_the_reasoning_that_was_signed_over_it(agent, model):
    async def scenario():
        async with agent.session() as session:
            await session.run("look", images=[PNG])
            return await session.run("again")

    model.script(Reply("one", thinking="A cat."), HttpError(400, "Could not process image"), "two")

    assert asyncio.run(scenario()).result == "two"
    assert "image/png" in str(model.requests[0].body)
    assert "image/png" not in str(model.last.body)


@pytest.mark.parametrize("data", [PNG + bytes(51_000_000), b"RIFF\0\0\0\0WAVE"], ids=["big", "wav"])
def test_an_image_that_no_provider_takes_is_refused_at_once(agent, data):
    async def scenario():
        async with agent.session() as session:
            await session.run("look", images=[data])

    with pytest.raises(ketch.UsageError, match="An image is"):
        asyncio.run(scenario())


def test_a_fork_copies_the_history_and_leaves_the_source_alone(agent, model):
    source = agent.turn(Reply("one", thinking="Signed."), prompt="root")[-1].session_id
    fork = agent.turn("two", prompt="branch", resume=source[:8], fork=True)[-1].session_id
    assert fork != source
    model.assert_append_only()

    agent.turn("three", prompt="trunk", resume=source)
    assert model.last.user_text.endswith("root\ntrunk")


def test_a_fork_that_fails_to_start_leaves_no_copy(agent):
    source = agent.turn("one")[-1].session_id
    with pytest.raises(ketch.UsageError):
        agent.turn(resume=True, fork=True, context="nonsense")
    assert agent.turn("two", resume=True)[-1].session_id == source


def test_a_session_of_another_project_is_only_forked(agent, tmp_path):
    source = agent.turn("one")[-1].session_id
    elsewhere = tmp_path / "user"
    with pytest.raises(ketch.UsageError, match="no session yet"):
        agent.turn(resume=True, cwd=elsewhere)
    with pytest.raises(ketch.UsageError, match="--fork"):
        agent.turn(resume=source, cwd=elsewhere)
    assert agent.turn("two", resume=source, fork=True, cwd=elsewhere)[-1].outcome == "done"


def test_a_session_has_one_writer_at_a_time(agent, model):
    async def scenario():
        async with agent.session() as first:
            await first.run("one")
            with pytest.raises(ketch.StorageError, match="in use"):
                await agent.session(resume=first.id).__aenter__()
            return await first.run("two")

    model.script("one", "two")
    assert asyncio.run(scenario()).result == "two"


def test_without_persistence_nothing_is_stored(agent):
    unsaved = {"sessionPersist": False}
    (result,) = agent.tools(call("Bash", command="seq 20000"), settings=unsaved)

    assert not result.is_error
    assert not agent.home.exists()
    with pytest.raises(ketch.UsageError, match="sessionPersist"):
        agent.turn(resume=True, settings=unsaved)


def odd_reply(chance):
    if chance.random() < 0.1:
        return HttpError(chance.choice([400, 500]))
    calls = [
        Call(
            chance.choice(["Read", "Glob", "Write", "Gateway", "", "no such/tool"]),
            chance.choice(["", "{", "[]", "null", '{"pattern": "*"}', '{"file_path": "\\udc00"}']),
            chance.choice(["", "same", "a b", "x" * 90, f"id{chance.getrandbits(32)}"]),
        )
        for _ in range(chance.choice([0, 0, 1, 3]))
    ]
    return Reply(
        text=chance.choice(["", " \n", "text", "half \ud83d", "😀"]),
        thinking=chance.choice([None, "", "hm"]),
        calls=calls,
        stop=chance.choice(["", "", "", "length", "refusal", "pause_turn"]),
        fault=chance.choice(["", "", "", "", "", "drop", "error"]),
    )


def as_the_cache_sees_it(request):
    """Without the closing marks, as a chat API gets neighbouring user texts as one message."""
    return json.dumps(request.blocks).rstrip('"]}')


async def disturbed_turn(session, chance):
    act = chance.choice([session.cancel, session.cancel, lambda: session.steer("wait \udc00")])
    moment, events = chance.randrange(12), []
    async for event in session.prompt(chance.choice(["go", "bad \ud800"])):
        if len(events) == moment and session._engine.is_busy:
            act()
        events.append(event)
    return events[-1]


@pytest.mark.parametrize("seed", range(6))
def test_odd_replies_cancels_and_resumes_give_only_valid_requests(agent, model, dialect, seed):
    chance = random.Random(seed)
    model.script(*[odd_reply(chance) for _ in range(200)])
    limits = {"maxRetries": 0, "maxTurns": 5}

    async def scenario():
        results, resume = [], False
        for _ in range(4):
            async with agent.session(resume=resume, settings=limits) as session:
                results += [await disturbed_turn(session, chance) for _ in range(3)]
                results.append(await session.run("undisturbed"))
                resume = session.id
        return results

    errors = [result.error for result in asyncio.run(scenario()) if result.error]

    assert not [error for error in errors if "Internal error" in error]
    assert model.refusals == []
    assert len(model.requests) >= 4
    # A cancelled request can reach the server after the one that follows it.
    texts = sorted((as_the_cache_sees_it(request) for request in model.requests), key=len)
    assert all(later.startswith(earlier) for earlier, later in itertools.pairwise(texts))
