import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import received, rules, wires

from ketch.llm import history
from ketch.llm.adapters import anthropic
from ketch.llm.adapters.wire import adapter_for
from ketch.llm.catalog.facts import ModelInfo
from ketch.llm.endpoint import Endpoint
from ketch.llm.messages import Image, Message, Request, Text, Thinking, ToolAnswer, ToolCall
from ketch.llm.text_calls import with_one_call

ENDPOINT = Endpoint("p", "m", "openai", ModelInfo())
TEXTS = st.sampled_from(["", " \n", "hi", "\ud83d"])
IDS = st.sampled_from(["a", "b", "", "x.y:0", "z" * 50])
ARGUMENTS = st.sampled_from(["{}", '{"a":', "", "[]", '{"a": "\\ud83d"}', '{"a": "\ud83d"}'])
CALLS = st.builds(ToolCall, IDS, st.sampled_from(["Read", "", "a b"]), ARGUMENTS)
ANSWERS = st.builds(ToolAnswer, IDS, TEXTS, st.booleans())
SAID = st.builds(Text, TEXTS)
USER = st.lists(SAID | ANSWERS | st.just(Image("image/png", "AAAA")), max_size=3)
ASSISTANT = st.lists(SAID | CALLS | st.just(Thinking("hm")), max_size=3)
MESSAGES = st.builds(Message, st.just("user"), USER) | st.builds(
    Message, st.just("assistant"), ASSISTANT
)


def user(*blocks):
    return Message("user", list(blocks))


def assistant(*blocks):
    return Message("assistant", list(blocks))


@given(st.lists(MESSAGES, max_size=6))
def test_any_history_makes_a_request_that_every_api_accepts(middle):
    stored, used_ids = [], set()
    for message in [user(Text("go")), *middle, user(Text("on"))]:
        stored.append(history.with_portable_calls(message, used_ids))
        used_ids.update(call.id for call in stored[-1].calls)
    before = repr(stored)

    messages = history.sendable(stored)

    assert repr(stored) == before
    assert history.sendable(messages) == messages
    assert {call.id for message in messages for call in message.calls} == used_ids
    for dialect, model in wires.MODELS.items():
        endpoint = Endpoint("p", model, dialect, ModelInfo())
        http = adapter_for(dialect).encode(endpoint, Request("system", [], messages, 10))
        sent = received.Request(http.url, http.headers, json.loads(http.body))
        rules.check(sent)
        assert len(sent.every("call")) == len(sent.results) == len(used_ids)


def test_results_come_first_in_call_order_and_none_is_missing():
    calls = assistant(ToolCall("a", "A", "{}"), ToolCall("b", "B", "{}"))
    later = [user(Text("note")), user(ToolAnswer("b", "B"), ToolAnswer("stray", "?"))]
    assert history.sendable([calls, *later]) == [
        calls,
        user(ToolAnswer("a", "No result.", True), ToolAnswer("b", "B"), Text("note")),
    ]


def test_an_oversized_image_becomes_a_note():
    image = Image("image/png", "A" * (history.MAX_IMAGE_BASE64 + 1))
    assert history.sendable([user(image)]) == [user(history.IMAGE_REMOVED)]


def test_cache_marks_are_on_the_system_prompt_and_the_last_two_user_turns():
    turn = [assistant(Text("a")), user(Text("b"), Text("c"))]
    request = Request("system", [], [user(Text("go")), *turn, *turn], 10)
    body = json.loads(anthropic.encode(ENDPOINT, request).body)
    marks = [["cache_control" in block for block in m["content"]] for m in body["messages"]]
    assert marks == [[False], [False], [False, True], [False], [False, True]]
    assert body["system"][0]["cache_control"] == {"type": "ephemeral"}


def test_an_empty_system_prompt_is_not_sent_as_an_empty_block():
    http = anthropic.encode(ENDPOINT, Request("", [], [user(Text("go"))], 10))
    assert "system" not in json.loads(http.body)


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>\n{"name": "Read", "arguments": {"p": "é"}}\n</tool_call> It says: made up',
        '```json\n[{"name": "Read", "parameters": {"p": "é"}}, {"name": "Read"}]\n```',
        '{"arguments": {"p": "é"}, "name": "Read"}',
        '[TOOL_CALLS][{"tool": "Read", "arguments": "{\\"p\\": \\"é\\"}"}]',
    ],
)
def test_a_call_written_as_text_is_recovered(text):
    message = with_one_call(assistant(Text(f"Looking.\n{text}")), ["Read"])
    assert message.blocks == [Text("Looking."), ToolCall("", "Read", '{"p": "é"}')]


@pytest.mark.parametrize(
    "text", ['{"name": "Ann", "arguments": {}}', '{"name": "Read"}', '{"name":']
)
def test_other_json_stays_text(text):
    assert with_one_call(assistant(Text(text)), ["Read"]) == assistant(Text(text))


def test_a_broken_call_is_passed_on_so_that_the_model_hears_of_it():
    message = with_one_call(assistant(Text('{"name": "Read", "arguments": {"p": x')), ["Read"])
    assert message.calls == [ToolCall("", "Read", ' {"p": x')]


def test_a_written_call_whose_name_holds_half_a_character_can_be_stored():
    text = '<tool_call>{"name": "a\\ud83d", "arguments": {}}</tool_call>'
    (recovered,) = with_one_call(Message("assistant", [Text(text)]), ["Read"]).calls
    assert recovered.name == "a\ufffd"


def test_a_real_call_wins_over_one_in_the_text_and_only_the_first_is_kept():
    blocks = [Text('{"name": "A", "arguments": {}}'), *(ToolCall(n, n, "{}") for n in "BC")]
    assert with_one_call(assistant(*blocks), "ABC").blocks == blocks[:2]
