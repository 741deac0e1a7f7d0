"""The flags by which presets differ, and the calls that small models write as text."""

import json

import msgspec
import pytest
from support import exchange, streams
from support.exchange import answers, preset_endpoint, user
from support.model import KEY, Reply

from ketch.llm.messages import Message, Text, Thinking, ToolCall, ToolSpec
from ketch.llm.presets import presets
from ketch.llm.text_calls import with_written_calls

WRITTEN = '{"name": "Read", "arguments": {"path": "é"}}'
TAGGED = f"<tool_call>\n{WRITTEN}\n</tool_call>"


def arrived_at(provider, model, **changes):
    target = preset_endpoint(provider, model)
    return exchange.sent(target, *exchange.conversation(target, **changes), **changes)


def with_quirks(target, **flags):
    return msgspec.structs.replace(target, quirks=msgspec.structs.replace(target.quirks, **flags))


def replies_in(arrived):
    return [message for message in arrived.body["messages"] if message["role"] == "assistant"]


@pytest.mark.parametrize("provider", presets())
def test_every_presets_models_take_a_whole_conversation(provider):
    for model in presets()[provider].tiers.values() or ["qwen3-8b"]:
        arrived = arrived_at(provider, model)
        assert (arrived.model, arrived.key, len(arrived.results)) == (model, KEY, 2)


@pytest.mark.parametrize(
    ("provider", "model", "fields"),
    [
        ("openai", "gpt-4.1", {"max_completion_tokens", "stream_options", "prompt_cache_key"}),
        ("azure", "gpt-4.1", {"max_completion_tokens", "stream_options"}),
        ("groq", "m", {"max_completion_tokens", "stream_options"}),
        ("deepseek", "m", {"max_tokens", "stream_options"}),
        ("together", "m", {"max_tokens", "stream_options"}),
        ("mistral", "m", {"max_tokens"}),
    ],
)
def test_a_server_gets_only_the_fields_that_it_knows(provider, model, fields):
    body = arrived_at(provider, model, cache_key="session").body
    assert set(body) == {"model", "stream", "messages", "tools", *fields}


def test_mistral_gets_short_ids_and_a_reply_between_results_and_the_user():
    messages = arrived_at("mistral", "mistral-large-4").body["messages"]
    assert [m["role"] for m in messages[2:7]] == ["assistant", "tool", "tool", "assistant", "user"]
    assert len({call["id"] for call in messages[2]["tool_calls"]}) == 2
    assert arrived_at("mistral", "mistral-large-4").body["messages"] == messages


def test_deepseek_gets_its_reasoning_back_and_an_empty_one_for_anothers():
    own = arrived_at("deepseek", "deepseek-v4-pro")
    foreign = exchange.conversation(exchange.endpoint("anthropic"))
    moved = exchange.sent(preset_endpoint("deepseek", "deepseek-v4-pro"), *foreign)
    assert [each["reasoning_content"] for each in replies_in(own)] == ["Hm, ü.", "So."]
    assert [each["reasoning_content"] for each in replies_in(moved)] == ["", ""]


def test_only_a_server_that_replays_reasoning_gets_it():
    assert arrived_at("llamacpp", "m").every("thinking") == ["Hm, ü.", "So."]
    assert arrived_at("groq", "m").every("thinking") == []


@pytest.mark.parametrize(("model", "marks"), [("anthropic/claude-opus-5.5", 3), ("z-ai/glm-5", 0)])
def test_only_claude_gets_cache_marks_through_openrouter(model, marks):
    assert json.dumps(arrived_at("openrouter", model).body).count("cache_control") == marks


def test_openrouters_record_of_the_reasoning_goes_back_whole():
    text = {"type": "reasoning.text", "index": 0, "format": "anthropic-claude-v1"}
    hidden = {"type": "reasoning.encrypted", "index": 1, "data": "xyz"}
    pieces = [text | {"text": "H"}, text | {"text": "m."}, text | {"signature": "s"}, hidden]
    chunks = [streams.chunk({"reasoning": p.get("text"), "reasoning_details": [p]}) for p in pieces]
    reply, _ = exchange.read("openai", [*chunks, streams.chunk({"content": "So."}, "stop")])

    target = preset_endpoint("openrouter", "anthropic/claude-opus-5.5")
    (replayed,) = replies_in(exchange.sent(target, user("go"), reply.message, user("on")))

    assert replayed["reasoning_details"] == [text | {"text": "Hm.", "signature": "s"}, hidden]


def test_geminis_signature_goes_back_through_the_chat_format():
    extra = {"google": {"thought_signature": "s"}}
    call = {"id": "a", "function": {"name": "List", "arguments": "{}"}, "extra_content": extra}
    message = exchange.read("openai", [streams.chunk({"tool_calls": [call]}, "stop")])[0].message
    arrived = exchange.sent(exchange.endpoint("openai"), user("go"), message, answers(message))
    assert replies_in(arrived)[0]["tool_calls"][0]["extra_content"] == extra


@pytest.mark.parametrize(
    ("model", "path"),
    [
        ("glm-5.3", "/openai/v1/chat/completions"),
        ("gpt-6.2-sol", "/openai/v1/responses"),
        ("claude-opus-5-5", "/anthropic/v1/messages"),
        ("gemini-4-argon", "/google/v1beta/models/gemini-4-argon:streamGenerateContent"),
    ],
)
def test_opencode_has_a_path_for_each_format_and_is_told_the_session(model, path):
    arrived = arrived_at("opencode-go", model, cache_key="s1")
    assert (arrived.route, arrived.headers["x-opencode-session"]) == (f"/opencode-go{path}", "s1")


def test_azure_takes_a_key_in_its_own_header_and_an_entra_token_as_a_bearer():
    target = preset_endpoint("azure", "gpt-6.2-sol")
    arrived = exchange.sent(target)
    assert (arrived.route, arrived.headers["api-key"]) == ("/azure/openai/v1/responses", KEY)
    token = msgspec.structs.replace(target.key, value="eyJ.a.b")
    headers = exchange.sent(msgspec.structs.replace(target, key=token)).headers
    assert (headers["authorization"], "api-key" in headers) == ("Bearer eyJ.a.b", False)


def test_extra_fields_are_merged_and_a_call_is_begun_only_when_one_is_due():
    target = with_quirks(exchange.endpoint("openai"), extra_body={"seed": 1}, call_opening="<c>")
    assert exchange.sent(target).body["seed"] == 1
    assert exchange.sent(target).every("assistant") == []
    assert exchange.sent(target, must_call=True).every("assistant") == ["<c>"]


@pytest.mark.parametrize(("provider", "cost"), [("openrouter", 0.25), ("groq", None)])
def test_a_cost_is_believed_only_from_a_provider_that_reports_it(
    model, monkeypatch, provider, cost
):
    ending = streams.data({"choices": [{"finish_reason": "stop"}], "usage": {"cost": 0.25}})
    monkeypatch.setitem(streams.RENDERERS, "openai", lambda _reply, _body: [ending])
    model.script("")
    assert exchange.over_http(preset_endpoint(provider, "m", model.url)).cost_usd == cost


@pytest.mark.parametrize(
    ("provider", "stop", "calls"),
    [("vllm", "end", 1), ("ollama", "end", 1), ("vllm", "length", 0), ("groq", "end", 0)],
)
def test_written_calls_count_only_in_a_whole_reply_of_a_local_server(model, provider, stop, calls):
    model.script(Reply(TAGGED, stop=stop))
    reply = exchange.over_http(preset_endpoint(provider, "m", model.url))
    assert len(reply.message.calls) == calls


@pytest.mark.parametrize(
    ("text", "prose", "count"),
    [
        (WRITTEN, "", 1),
        (f"```json\n{WRITTEN}\n```", "", 1),
        (f"[TOOL_CALLS][{WRITTEN}, {WRITTEN}]", "", 2),
        (f"So.<tool_call>{WRITTEN}", "So.", 1),
        ('{"name": "Read", "parameters": "{\\"path\\": \\"é\\"}"}', "", 1),
        (f"Looking.\n{TAGGED}\n{TAGGED}\n", "Looking.", 2),
        (f"```\ncode\n```\n{TAGGED}", "```\ncode\n```", 1),
    ],
)
def test_a_written_call_is_recovered(text, prose, count):
    message = Message("assistant", [Thinking("Hm."), Text(text)])
    calls = [ToolCall("", "Read", '{"path": "é"}')] * count
    recovered = with_written_calls(message, exchange.TOOLS)
    assert recovered.blocks == [Thinking("Hm."), Text(prose), *calls]


@pytest.mark.parametrize(
    "text",
    [
        "",
        f"A call looks like {WRITTEN}",
        f"{TAGGED} is how one looks.",
        f"Like this:\n```\n{TAGGED}",
        f"Like this:\n```json\n{WRITTEN}\n```",
        "[]",
        f"{TAGGED}\n<tool_call>{{broken</tool_call>",
        TAGGED.replace("Read", "Unknown"),
        '{"name": "Read", "arguments": []}',
        "<tool_call><function=Unknown></function></tool_call>",
    ],
)
def test_a_call_that_is_quoted_broken_or_unknown_stays_text(text):
    message = Message("assistant", [Text(text)])
    assert with_written_calls(message, exchange.TOOLS) == message


def test_qwens_tagged_arguments_take_their_types_from_the_schema():
    kinds = {"text": "string", "count": "integer", "items": "array"}
    properties = {name: {"type": kind} for name, kind in kinds.items()}
    tool = ToolSpec("Put", "", {"type": "object", "properties": properties})
    values = {"text": " 7\n", "count": "7", "items": '["a"]'}
    body = "".join(f"<parameter={name}>\n{value}\n</parameter>\n" for name, value in values.items())
    text = f"<tool_call>\n<function=Put>\n{body}</function>\n</tool_call>"

    (call,) = with_written_calls(Message("assistant", [Text(text)]), [tool]).calls

    assert json.loads(call.arguments) == {"text": " 7\n", "count": 7, "items": ["a"]}


def test_a_server_that_drops_connections_gets_a_new_one_each_time():
    usual = exchange.endpoint("openai")
    assert "connection" not in exchange.sent(usual).headers
    fresh = with_quirks(usual, reuses_connections=False)
    assert exchange.sent(fresh).headers["connection"] == "close"
