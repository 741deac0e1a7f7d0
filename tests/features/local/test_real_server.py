"""Three adapters, the preset and the embedded model, against the real llama.cpp server."""

import asyncio
import json
import os
import subprocess
from pathlib import Path

import pytest
from support.filling import notices
from support.turns import only

from ketch.events import ReplyFinished, Retrying
from ketch.llm.catalog.facts import ModelInfo
from ketch.llm.endpoint import Endpoint, Key
from ketch.llm.failures import Cause, ModelError
from ketch.llm.history import without_reasoning
from ketch.llm.messages import Message, Seal, Text, Thinking, ToolAnswer, ToolCall, ToolSpec
from ketch.llm.presets import Quirks

pytestmark = [
    pytest.mark.slow,
    pytest.mark.llama,
    pytest.mark.timeout(600),
    pytest.mark.xdist_group("llama"),
]
PICK = ToolSpec(
    "pick",
    "Pick a colour.",
    {"type": "object", "properties": {"colour": {"enum": ["red"]}}, "required": ["colour"]},
)


@pytest.fixture(params=["anthropic", "openai", "openai-responses"])
def ask(request, llama, send):
    address, real_key = llama
    base, quirks = f"{address}/v1", Quirks(extra_body={"temperature": 0})

    def complete(messages, tools=(), limit=12, key=real_key):
        endpoint = Endpoint(
            "llama", "tiny", request.param, ModelInfo(), base, Key(key), quirks=quirks
        )
        return send(endpoint, messages, tools, limit)

    return complete


def user(text):
    return Message("user", [Text(text)])


def test_text_streams_and_is_counted(ask):
    reply, deltas = ask([user("What is the capital of France?")])

    assert "Paris" in reply.message.text
    assert "".join(delta.text for delta in deltas) == reply.message.text
    assert len(deltas) > 1
    assert reply.usage.prompt_tokens > 10
    assert reply.usage.output_tokens > 1


def test_the_output_limit_is_reported(ask):
    # The Responses adapter asks for no fewer than 16.
    reply, _ = ask([user("Tell a long story.")], limit=16)

    assert (reply.stop, reply.usage.output_tokens) == ("length", 16)


def test_the_servers_own_reply_is_replayed_with_and_without_its_seals(ask):
    question, next_question = user("What is the capital of France?"), user("And of Italy?")
    first, _ = ask([question])
    thought = Thinking("Easy.", seal=Seal("openai-responses", {"id": "item_1"}))
    unsealed = filter(None, map(without_reasoning, [thought, *first.message.blocks]))

    second, _ = ask([question, first.message, next_question])
    again, _ = ask([question, Message("assistant", list(unsealed)), next_question], limit=1)

    assert "Rome" in second.message.text
    assert second.usage.cache_read_input_tokens > first.usage.prompt_tokens
    assert again.usage.prompt_tokens == second.usage.prompt_tokens


def test_a_tool_call_streams_and_is_replayed_with_its_result(ask):
    # This model never calls a tool by choice, so the call is begun for it.
    begun = Message("assistant", [Text('<tool_call>\n{"name": "')])
    example = [
        user("Pick red."),
        Message("assistant", [ToolCall("c1", "pick", '{"colour": "red"}')]),
        Message("user", [ToolAnswer("c1", "Picked."), Text("Pick red.")]),
    ]

    reply, _ = ask([*example, begun], [PICK], limit=30)

    call = reply.message.calls[0]
    assert (call.name, json.loads(call.arguments)) == ("pick", {"colour": "red"})

    result = Message("user", [ToolAnswer(call.id, "red " * 20)])
    after, _ = ask([*example, reply.message, result], [PICK], limit=1)

    assert after.usage.prompt_tokens > reply.usage.prompt_tokens + reply.usage.output_tokens + 20


def test_overflow_is_recognised(ask):
    with pytest.raises(ModelError) as raised:
        ask([user("many words " * 3000)])

    assert raised.value.cause is Cause.OVERFLOW


def test_the_server_needs_its_key(ask):
    with pytest.raises(ModelError) as raised:
        ask([user("hi")], key="a-wrong-key")

    assert raised.value.cause is Cause.BAD_KEY


@pytest.fixture
def llamacpp_preset(llama, monkeypatch):
    address, key = llama
    monkeypatch.setenv("LLAMACPP_BASE_URL", address)
    monkeypatch.setenv("LLAMACPP_API_KEY", key)


@pytest.mark.usefixtures("llamacpp_preset")
def test_the_preset_finds_the_model_and_the_window_it_was_given(agent, tiny_model_file):
    agent.settings(models={str(tiny_model_file): {"lean": True}}, maxOutputTokens=1, maxTurns=1)

    async def talk():
        async with agent.session(model="llamacpp") as session:
            return [event async for event in session.prompt("Say hi")], await session.status()

    events, status = asyncio.run(talk())

    assert only(events, ReplyFinished), events[-1].error
    # The model was trained for 8,192.
    assert (status.model, status.context_window) == (f"llamacpp/{tiny_model_file}", 2048)


@pytest.mark.usefixtures("llamacpp_preset")
def test_ketch_models_shows_what_the_server_has(agent, tiny_model_file):
    done = agent.run("models", "llamacpp", "--json")

    [offer] = json.loads(done.stdout)
    assert offer["name"] == f"llamacpp/{tiny_model_file}"
    assert (offer["context_window"], offer["input_price"]) == (2048, 0)


def children_of(pid):
    table = subprocess.run(["ps", "-A", "-o", "pid=,ppid="], capture_output=True, text=True)
    rows = [row.split() for row in table.stdout.splitlines()]
    return [int(child) for child, parent in rows if int(parent) == pid]


@pytest.mark.usefixtures("one_thread")
def test_ketch_starts_the_model_with_a_short_prompt_and_stops_it(agent, tiny_model_file):
    agent.write("KETCH.md", "Always keep functions short and well named. " * 500)
    agent.write("xllamacpp.py", "raise SystemExit('a project file was imported')")
    agent.settings(maxOutputTokens=4)
    arguments = ["--model", f"local/{tiny_model_file}", "--max-turns", 1]

    with agent.start(*arguments, "--output-format", "stream-json", "Say hi") as process:
        events, servers = [], set()
        for line in process.stdout:
            events.append(json.loads(line))
            servers.update(children_of(process.pid))

    usage = events[-1]["usage"]
    assert 100 < usage["input_tokens"] + usage["cache_read_input_tokens"] < 800
    assert events[-1]["total_cost_usd"] == 0
    for server in servers:
        with pytest.raises(ProcessLookupError):
            os.kill(server, 0)


def test_a_file_that_is_no_model_is_a_clear_error(agent):
    path = agent.write("broken.gguf", "not a model")

    done = agent.run("--model", f"local/{path}", "hi")

    assert done.returncode == 1
    assert "The local model did not start" in done.stderr


def test_a_missing_file_is_bad_usage(agent):
    done = agent.run("--model", "local/absent.gguf", "hi")

    assert done.returncode == 2
    assert str(Path(agent.project, "absent.gguf")) in done.stderr


def test_a_session_overflows_a_small_window_is_summarised_and_carries_on(agent, small_llama):
    address, key = small_llama
    provider = {"type": "openai", "apiBase": f"{address}/v1", "apiKey": key}
    # ketch is not told of the window, which is 1,024 tokens, so only the server can say it is full.
    agent.settings(
        model="llama/tiny",
        providers={"llama": provider},
        models={"tiny": {"lean": True, "outputLimit": 24}},
        compactKeepN=2,
        maxTurns=1,
    )
    notes = "The build has three stages, and each writes its own log file. " * 13

    async def talk():
        events = []
        async with agent.session(permission_mode="deny") as session:
            for number in range(6):
                prompt = f"Note {number}: {notes}\nWhat is the capital of France? Say one word."
                events = [event async for event in session.prompt(prompt)]
                if only(events, Retrying):
                    break
        return events

    events = asyncio.run(talk())

    assert "the conversation was too long" in [each.reason for each in only(events, Retrying)]
    assert "Summarised" in notices(events)
    assert only(events, ReplyFinished), events[-1].error
