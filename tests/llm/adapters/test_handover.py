"""A conversation moves between any two wire formats, and back."""

import asyncio
import itertools

import pytest
from support import exchange, wires
from support.exchange import PICTURE, user
from support.model import KEY, Call, Reply, call
from support.pictures import PNG
from support.slash import finish

from ketch.events import Retrying

# What shows that a request has reasoning that its own dialect made.
SEALS = {
    "anthropic": "'signature'",
    "openai": "'reasoning_content'",
    "openai-responses": "'encrypted_content'",
    "gemini": "{'text': '', 'thoughtSignature'",
    "bedrock": "'signature'",
    "ollama": "'thinking'",
}


@pytest.fixture
def agent(agent):
    agent.settings(**wires.settings(agent.model.url))
    return agent


def script_turn(agent, number):
    agent.write(f"{number}.txt", f"file {number}")
    calls = [call("Read", file_path=f"{number}.txt"), call("Read", file_path=f"{number}.gone")]
    agent.model.script(
        Reply(f"Reading {number}.", calls, thinking=f"Plan {number}."),
        Reply(f"Answer {number}.", thinking=f"Verdict {number}."),
    )


def assert_holds_turns(request, count):
    assert request.results[::2] == [f"file {number}" for number in range(count)]
    assert len(request.results) == len(request.every("call")) == 2 * count
    assert len(request.every("assistant")) == 2 * count - 1
    assert len(request.every("image")) == 1


@pytest.mark.parametrize("home", wires.DIALECTS)
def test_a_session_visits_every_other_format_and_comes_back(agent, model, home):
    others = [dialect for dialect in wires.DIALECTS if dialect != home]
    route = [home, *itertools.chain.from_iterable((other, home) for other in others)]

    async def travel():
        async with agent.session(model=wires.name(home)) as session:
            for number, dialect in enumerate(route):
                script_turn(agent, number)
                if number:
                    await finish(session, f"/model {wires.name(dialect)}")
                images = [] if number else [PNG]
                events = [event async for event in session.prompt("Look.", images=images)]
                assert events[-1].result == f"Answer {number}.", (dialect, events[-1].error)
                assert not any(isinstance(event, Retrying) for event in events)

    asyncio.run(travel())

    for number, dialect in enumerate(route):
        first, second = model.requests[2 * number : 2 * number + 2]
        assert (second.dialect, second.model) == (dialect, wires.MODELS[dialect])
        assert second.blocks[: len(first.blocks)] == first.blocks
        assert_holds_turns(second, number + 1)
        assert "Verdict" not in str(second.body)


@pytest.mark.parametrize("dialect", wires.DIALECTS)
def test_a_resumed_session_replays_its_seals_and_only_appends(agent, model, monkeypatch, dialect):
    name = wires.name(dialect)
    if dialect == "openai":  # few servers of this format take reasoning back
        name = "deepseek/deepseek-v4-pro"
        monkeypatch.setenv("DEEPSEEK_BASE_URL", f"{model.url}/deepseek")
        monkeypatch.setenv("DEEPSEEK_API_KEY", KEY)
    script_turn(agent, 0)
    agent.turn(model=name)

    assert agent.turn("Again.", resume=True)[-1].result == "Again."

    assert (len(model.requests), model.last.dialect) == (3, dialect)
    model.assert_append_only()
    assert SEALS[dialect] in str(model.last.body)
    assert dialect == "gemini" or model.last.every("thinking") == ["Plan 0.", "Verdict 0."]


@pytest.mark.parametrize(("source", "dialect"), list(itertools.permutations(wires.DIALECTS, 2)))
def test_an_adapter_leaves_out_the_reasoning_of_another(source, dialect):
    home, away = exchange.endpoint(source), exchange.endpoint(dialect)
    messages = exchange.conversation(home)
    before = exchange.sent(home, *messages)

    in_mid_turn = exchange.sent(away, *messages[:2], exchange.answers(messages[1]))
    arrived = exchange.sent(away, *messages)

    assert len(in_mid_turn.results) == 2
    assert arrived.every("call") == before.every("call")
    assert arrived.every("assistant") == ["Hé 😀", "A dot."]
    assert arrived.every("image") == [PICTURE.base64]
    is_claude_on_both = {source, dialect} == {"anthropic", "bedrock"}
    assert arrived.every("thinking") == (["Hm, ü.", "So."] if is_claude_on_both else [])

    scripted = Reply(calls=[Call("Read", '{"path": "b"}', "call_c")], thinking="Abroad.")
    messages.append(exchange.reply(away, scripted, *messages).message)
    back = exchange.sent(home, *messages, exchange.answers(messages[-1]), user("Back."))

    assert back.blocks[: len(before.blocks)] == before.blocks
    assert ("Abroad." in str(back.body)) == is_claude_on_both
