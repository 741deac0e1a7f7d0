"""What every adapter does, whatever its wire format."""

import msgspec
import pytest
from support import complaints, exchange, wires
from support.exchange import FULL, PICTURE, user
from support.model import HttpError, Reply

from ketch.llm import client
from ketch.llm.endpoint import Key
from ketch.llm.failures import Cause, ModelError
from ketch.llm.messages import Usage

CALLS = [("call_a", "Read", {"path": "é.txt"}), ("call_b", "List", {"path": "."})]
MEANING = ("Hm, ü.", "Hé 😀", CALLS)
STOPS = {
    "anthropic": {
        "end": ["end_turn", "tool_use", "stop_sequence"],
        "length": ["max_tokens", "model_context_window_exceeded"],
        "refusal": ["refusal", "schema_enforcement_failed"],
        "pause": ["pause_turn"],
    },
    "openai": {
        "end": ["stop", "tool_calls", "function_call", "eos"],
        "length": ["length", "model_length"],
        "refusal": ["content_filter"],
        Cause.TRANSIENT: ["error", "insufficient_system_resource"],
    },
    "openai-responses": {
        "end": ["end"],
        "length": ["max_output_tokens", "max_messages", "steered", "reasoning_deadline_exceeded"],
        "refusal": ["content_filter"],
    },
    "gemini": {
        "end": ["STOP"],
        "length": ["MAX_TOKENS", "CONTINUATION"],
        "refusal": [
            *("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"),
            *("IMAGE_SAFETY", "ESCALATION", "PUP_LIMITED_DISABLED", "MODEL_ARMOR"),
        ],
        Cause.TRANSIENT: [
            *("MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL"),
            *("TOO_MANY_TOOL_CALLS", "OTHER", "FINISH_REASON_UNSPECIFIED"),
        ],
        Cause.BAD_REASONING: ["MISSING_THOUGHT_SIGNATURE"],
    },
    "bedrock": {
        "end": ["end_turn", "tool_use", "stop_sequence"],
        "length": ["max_tokens", "model_context_window_exceeded"],
        "refusal": ["guardrail_intervened", "content_filtered"],
        Cause.TRANSIENT: ["malformed_tool_use", "malformed_model_output"],
    },
    "ollama": {"end": ["stop"], "length": ["length"]},
}
OVERFLOWS = {
    "anthropic": "prompt is too long: 1000123 tokens > 1000000 maximum",
    "openai": "This model's maximum context length is 128000 tokens.",
    "openai-responses": "Your input exceeds the context window of this model.",
    "gemini": "The input token count (1200000) exceeds the maximum number of tokens allowed.",
    "bedrock": "Input is too long for requested model.",
    "ollama": "the input length exceeds the context length",
}


@pytest.fixture(params=wires.DIALECTS)
def target(request):
    return exchange.endpoint(request.param)


@pytest.fixture
def served(target, model, monkeypatch):
    monkeypatch.setattr(client, "backoff", lambda _retries: 0)
    return exchange.endpoint(target.type, url=model.url)


def outcome(dialect, chunks):
    try:
        return exchange.read(dialect, chunks)[0]
    except ModelError as error:
        return error.cause


def test_text_reasoning_and_parallel_calls_stream(target):
    reply, deltas = exchange.read(target.type, exchange.stream(target, FULL))

    assert (exchange.meaning(reply.message), reply.stop) == (MEANING, "end")
    assert [delta.text for delta in deltas if delta.kind == "text"] == ["Hé", " 😀"]
    assert [delta.text for delta in deltas if delta.kind == "thinking"][:2] == ["Hm,", " ü."]
    assert "é.txt" in "".join(delta.text for delta in deltas if delta.kind == "call")


def test_usage_keeps_the_caches_share_apart(target):
    stored = 0 if target.type in ("gemini", "ollama") else 50
    scripted = Reply("a", input_tokens=9, output_tokens=7, cached_tokens=800, stored_tokens=stored)
    assert exchange.reply(target, scripted).usage == Usage(9, 7, 800, stored)


def test_a_history_goes_back_whole_with_its_reasoning(target):
    arrived = exchange.sent(target, *exchange.conversation(target))

    assert (arrived.model, arrived.system) == (wires.MODELS[target.type], "Be brief.")
    assert arrived.user_text == "What is this?\nGo on.\nThanks."
    assert arrived.every("image") == [PICTURE.base64]
    assert arrived.every("assistant") == ["Hé 😀", "A dot."]
    assert arrived.every("call") == [(name, arguments) for _, name, arguments in CALLS]
    has_flag = target.type in ("anthropic", "gemini", "bedrock")
    assert arrived.results == ["Read said so", ("" if has_flag else "Error: ") + "List said so"]
    if target.type == "gemini":  # its signatures hold the reasoning, and its summaries stay behind
        assert str(arrived.body).count("thoughtSignature") == 2
        assert "skip_thought" not in str(arrived.body)
    else:
        assert arrived.every("thinking") == ([] if target.type == "openai" else ["Hm, ü.", "So."])


def test_a_request_needs_no_system_prompt_or_tools_even_after_calls(target):
    bare = {"system": "", "tools": []}
    calls = exchange.reply(target, Reply(calls=exchange.CALLS), **bare).message
    arrived = exchange.sent(target, user("go"), calls, exchange.answers(calls), **bare)
    assert (arrived.system, len(arrived.results)) == ("", 2)


def test_every_stop_reason_has_its_meaning(target):
    for expected, reasons in STOPS[target.type].items():
        for reason in reasons:
            found = outcome(target.type, exchange.stream(target, Reply("a", stop=reason)))
            assert getattr(found, "stop", found) == expected, reason


def test_an_error_after_http_200_keeps_its_words_and_its_cause(target):
    begun = exchange.stream(target, Reply("So far", fault="error"))
    for status, message, cause in [
        (503, "Overloaded", Cause.TRANSIENT),
        (429, "Too many tokens, please wait before trying again", Cause.TRANSIENT),
        (400, OVERFLOWS[target.type], Cause.OVERFLOW),
    ]:
        with pytest.raises(ModelError) as caught:
            exchange.read(target.type, [*begun, complaints.in_stream(target.type, status, message)])
        assert caught.value.cause is cause
        assert message.rstrip(".") in str(caught.value)


def test_a_stream_is_the_same_wherever_it_is_split(target):
    pieces = exchange.stream(target, FULL)
    data = b"".join(pieces)
    singly = [data[at : at + 1] for at in range(len(data))]
    assert exchange.read(target.type, singly) == exchange.read(target.type, [data])
    # A framer keeps nothing from one event to the next, so each is split apart from the rest.
    for piece in pieces:
        events = exchange.framed(target.type, [piece]) * 2
        for at in range(len(piece)):
            assert exchange.framed(target.type, [piece[:at], piece[at:] + piece]) == events


def test_a_stream_that_ends_at_any_byte_is_whole_or_retried(target):
    data = b"".join(exchange.stream(target, Reply(calls=exchange.CALLS[:1])))
    whole = outcome(target.type, [data]).message
    assert exchange.meaning(whole) == ("", "", CALLS[:1])
    for end in range(len(data)):
        found = outcome(target.type, [data[:end]])
        assert found is Cause.TRANSIENT or found.message == whole, end


def test_a_stream_that_ends_between_parallel_calls_is_retried(target):
    pieces = exchange.stream(target, FULL)
    for end in range(len(pieces)):
        found = outcome(target.type, pieces[:end])
        assert found is Cause.TRANSIENT or exchange.meaning(found.message) == MEANING, end


def test_a_broken_stream_is_asked_for_again(served, model):
    for fault in ("drop", "end", "error"):
        model.script(Reply("Void", exchange.CALLS, fault=fault), FULL)
        heard = []
        assert exchange.meaning(exchange.over_http(served, heard=heard).message) == MEANING
        assert sum(isinstance(item, client.Retry) for item in heard) == 1
    assert {each.dialect for each in model.requests} == {served.type}


def test_an_overflow_is_named_and_not_retried(served, model):
    model.script(HttpError(400, OVERFLOWS[served.type]))
    with pytest.raises(ModelError) as caught:
        exchange.over_http(served)
    assert (caught.value.cause, len(model.requests)) == (Cause.OVERFLOW, 1)


@pytest.mark.parametrize("target", complaints.WRONG_KEY, indirect=True)
def test_a_wrong_key_is_named_and_not_retried(served, model):
    with pytest.raises(ModelError, match="Check the key in HERE") as caught:
        exchange.over_http(msgspec.structs.replace(served, key=Key("wrong", "HERE")))
    assert (caught.value.cause, len(model.requests)) == (Cause.BAD_KEY, 1)
