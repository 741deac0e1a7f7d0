"""What is peculiar to Responses, Gemini, Bedrock and Claude's hidden reasoning."""

import json

import pytest
from support import exchange, signatures, streams
from support.exchange import CALLS, FULL, answers, user
from support.model import Call, Reply

from ketch.llm.failures import Cause, ModelError
from ketch.llm.messages import Message, RedactedThinking, Text, ToolCall, ToolSpec

RESPONSES, GEMINI = "openai-responses", "gemini"


def response_events(scripted):
    pieces = exchange.stream(exchange.endpoint(RESPONSES), scripted)
    return [json.loads(event) for event in exchange.framed(RESPONSES, pieces)]


def message_in(dialect, events):
    return exchange.read(dialect, map(streams.data, events))[0].message


def replayed(dialect, message, **changes):
    following = answers(message, "On.")
    return exchange.sent(exchange.endpoint(dialect), user("go"), message, following, **changes)


def test_response_items_go_back_as_they_came():
    events = response_events(FULL)
    items = replayed(RESPONSES, message_in(RESPONSES, events)).body["input"]
    assert items[2:6] == events[-1]["response"]["output"]


def test_azure_gives_the_encrypted_reasoning_only_at_the_end():
    events = response_events(FULL)
    for event in events:
        event.get("item", {}).pop("encrypted_content", None)
    assert replayed(RESPONSES, message_in(RESPONSES, events)).every("thinking") == ["Hm, ü."]


def test_without_encrypted_reasoning_no_item_keeps_its_id():
    target = exchange.endpoint(RESPONSES, "my-deployment")
    items = exchange.sent(target, *exchange.conversation(target)).body["input"]
    assert [item for item in items if "id" in item] == []


def test_reasoning_goes_with_the_call_that_it_led_to():
    reasoning = message_in(RESPONSES, response_events(Reply(calls=CALLS, thinking="Hm."))).blocks[0]
    arrived = replayed(RESPONSES, Message("assistant", [Text("Cut short."), reasoning]))
    assert arrived.every("thinking") == []


def test_reasoning_keeps_its_follower_even_if_that_is_blank():
    events = response_events(Reply("\n\n", CALLS, thinking="Hm."))
    items = replayed(RESPONSES, message_in(RESPONSES, events)).body["input"]
    assert items[2:6] == events[-1]["response"]["output"]


@pytest.mark.parametrize(
    "left_out",
    [("output_item",), (".done",), (".delta",), (".done", ".delta"), (".done", ".delta", ".added")],
)
def test_a_responses_server_may_leave_out_events(left_out):
    events = response_events(FULL)
    kept = [event for event in events if not any(word in event["type"] for word in left_out)]
    assert message_in(RESPONSES, kept) == message_in(RESPONSES, events)


def test_a_responses_server_may_leave_the_output_out_of_its_last_event():
    events = response_events(FULL)
    whole = message_in(RESPONSES, events)
    events[-1]["response"]["output"] = []
    assert message_in(RESPONSES, events) == whole


def test_a_bare_error_event_of_responses_is_read():
    error = {"type": "error", "code": "insufficient_quota", "message": "No more", "param": None}
    with pytest.raises(ModelError, match="No more") as caught:
        message_in(RESPONSES, [error])
    assert caught.value.cause is Cause.NO_MONEY


def test_a_refusal_in_words_is_a_refusal():
    item = {"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}
    ending = streams.event("response.completed", response={"output": [item]})
    in_chat = streams.chunk({"refusal": "No."}, "stop")
    for reply, _ in (exchange.read(RESPONSES, [ending]), exchange.read("openai", [in_chat])):
        assert (reply.stop, reply.message.text) == ("refusal", "No.")


def test_responses_gets_the_least_limit_that_it_takes_and_keeps_no_state():
    body = exchange.sent(exchange.endpoint(RESPONSES), max_output_tokens=1, cache_key="s").body
    assert (body["max_output_tokens"], body["store"], body["prompt_cache_key"]) == (16, False, "s")


def test_a_gemini_signature_goes_back_on_its_own_part():
    parts = [
        {"text": "Hm.", "thought": True},
        {"text": "One "},
        {"text": "two "},
        {"text": "three"},
        {"text": " four"},
        {"text": ""},
    ]
    for part in (parts[3], parts[5]):
        part["thoughtSignature"] = signatures.of_gemini(part)
    candidate = {"content": {"parts": parts}, "finishReason": "STOP"}

    arrived = replayed(GEMINI, message_in(GEMINI, [{"candidates": [candidate]}]))

    assert arrived.body["contents"][1]["parts"] == [{"text": "One two "}, *parts[3:]]


def test_a_gemini_call_may_have_no_id_and_no_arguments():
    candidate = {"content": {"parts": [{"functionCall": {"name": "List"}}]}, "finishReason": "STOP"}
    assert message_in(GEMINI, [{"candidates": [candidate]}]).blocks == [ToolCall("", "List", "{}")]


def test_a_prompt_that_gemini_blocks_is_a_refusal():
    blocked = streams.data({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}})
    assert exchange.read(GEMINI, [blocked])[0].stop == "refusal"


def test_gemini_gets_const_as_enum_but_a_property_of_that_name_is_kept():
    properties = {"const": {"anyOf": [{"const": "a"}], "default": {"const": 1}}}
    tool = ToolSpec("Pick", "", {"$schema": "x", "type": "object", "properties": properties})
    body = exchange.sent(exchange.endpoint(GEMINI), tools=[tool]).body
    assert body["tools"][0]["functionDeclarations"][0]["parametersJsonSchema"] == {
        "type": "object",
        "properties": {"const": {"anyOf": [{"enum": ["a"]}], "default": {"const": 1}}},
    }


def test_bedrock_has_cache_points_where_anthropic_has_marks():
    target = exchange.endpoint("bedrock")
    body = exchange.sent(target, *exchange.conversation(target), anchors=[0]).body
    marked = ["cachePoint" in message["content"][-1] for message in body["messages"]]
    assert marked == [True, False, True, False, True]
    assert "cachePoint" in body["system"][-1]


@pytest.mark.parametrize(
    "model",
    [
        "us.amazon.nova-pro-v1:0",
        "openai.gpt-oss-120b-1:0",
        "us.meta.llama4-maverick-17b-instruct-v1:0",
        "us.mistral.pixtral-large-2502-v1:0",
        "anthropic.claude-3-haiku-20240307-v1:0",
        "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1b2c3",
    ],
)
def test_bedrocks_other_models_get_only_what_they_take(model):
    target = exchange.endpoint("bedrock", model, thinkingMode="enabled", effortLevel="high")
    arrived = exchange.sent(target, *exchange.conversation(target))
    assert (arrived.model, len(arrived.results)) == (model, 2)
    assert arrived.user_text == "What is this?\nGo on.\nThanks."


def test_hidden_reasoning_goes_back_unchanged_through_either_host():
    block = {"type": "redacted_thinking", "data": "YWJjZA=="}
    direct = [streams.event("content_block_start", index=0, content_block=block)]
    direct.append(streams.event("message_stop"))
    hosted = [
        streams.frame("contentBlockDelta", {"delta": {"reasoningContent": {"redactedContent": p}}})
        for p in ("YQ==", "YmNk")
    ]
    hosted.append(streams.frame("messageStop", {"stopReason": "end_turn"}))
    for dialect, pieces in (("anthropic", direct), ("bedrock", hosted)):
        blocks = exchange.read(dialect, pieces)[0].message.blocks
        assert blocks == [RedactedThinking("YWJjZA==")]
        arrived = replayed(dialect, Message("assistant", [*blocks, Text("So.")]))
        assert "YWJjZA==" in str(arrived.body)


@pytest.mark.parametrize("dialect", ["anthropic", "openai", RESPONSES, "bedrock"])
def test_a_call_that_streams_no_arguments_has_an_empty_object(dialect):
    reply = exchange.reply(exchange.endpoint(dialect), Reply(calls=[Call("List", "")]))
    assert reply.message.calls[0].arguments == "{}"


def test_ollama_is_told_the_window_and_to_drop_nothing():
    target = exchange.endpoint("ollama", models={"qwen3:8b": {"contextWindow": 12_000}})
    arrived = exchange.sent(target, *exchange.conversation(target))
    assert (arrived.body["options"]["num_ctx"], arrived.body["truncate"]) == (12_000, False)
    assert [m["tool_name"] for m in arrived.body["messages"][3:5]] == ["Read", "List"]
    assert arrived.key == ""
