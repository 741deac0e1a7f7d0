import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import streams
from support.model import Call, Reply

from ketch.llm.adapters.anthropic import MessagesAssembler
from ketch.llm.adapters.openai_chat_stream import ChatAssembler
from ketch.llm.failures import Cause, ModelError
from ketch.llm.framing.sse import EventParser
from ketch.llm.messages import Seal, Text, Thinking, ToolCall, Usage

SCRIPTED = Reply("Hé 😀", [Call("Read", '{"a": "é"}', "c1")], thinking="hm", cached_tokens=7)
DIALECTS = [(streams.anthropic_events, MessagesAssembler), (streams.openai_events, ChatAssembler)]


def parsed(chunks):
    parser = EventParser()
    return [event for chunk in chunks for event in parser.feed(chunk)] + parser.close()


def assembled(assembler, events):
    for event in events:
        assembler.feed(event if isinstance(event, str) else json.dumps(event))
    return assembler.finish()


def chat(*deltas, finish="stop"):
    events = [{"choices": [{"delta": delta}]} for delta in deltas]
    return assembled(ChatAssembler(), [*events, {"choices": [{"finish_reason": finish}]}, "[DONE]"])


def piece(arguments, name=None, **labels):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **labels}]}


@given(
    st.lists(st.lists(st.text("aé😀: \u2028\x0c", min_size=1), min_size=1, max_size=2), max_size=3),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.lists(st.integers(0, 80)),
)
def test_events_are_the_same_wherever_the_bytes_are_cut(events, newline, cuts):
    blocks = [": hi\nevent: x\n" + "\n".join(f"data: {line}" for line in each) for each in events]
    data = ("\ufeff" + "\n\n".join(blocks)).replace("\n", newline).encode()
    edges = [0, *sorted(cuts), None]
    chunks = [data[edges[at] : edges[at + 1]] for at in range(len(cuts) + 1)]
    assert parsed(chunks) == ["\n".join(lines) for lines in events]


def test_an_empty_chunk_does_not_split_a_line_ending():
    assert parsed([b"data: a\r", b"", b"\ndata:b"]) == ["a\nb"]


@pytest.mark.parametrize(("render", "assembler"), DIALECTS)
def test_a_stream_that_ends_at_any_byte_is_whole_or_retried(render, assembler):
    data = "".join(render(SCRIPTED, {"messages": []})).encode()
    whole = assembled(assembler(), parsed([data]))
    assert whole.message.blocks[1:] == [Text("Hé 😀"), ToolCall("c1", "Read", '{"a": "é"}')]
    assert (whole.message.blocks[0].text, whole.usage) == ("hm", Usage(100, 10, 7))
    for end in range(len(data)):
        try:
            assert assembled(assembler(), parsed([data[:end]])).message == whole.message
        except ModelError as error:
            assert error.cause is Cause.TRANSIENT


@pytest.mark.parametrize(
    "deltas",
    [
        [
            piece("{", "A", index=0),
            piece("{", "B", index=1),
            piece("}", index=0),
            piece("}", index=1),
        ],
        [piece("{", "A", id="a"), piece("{", "B", id="b"), piece("}", id="a"), piece("}", id="b")],
        [piece("{}", "A", index=0, id="a"), piece("{}", "B", index=0, id="b")],
        [piece("{", "A"), piece("}"), piece("", "B")],
        [piece({}, "A", index=0), piece("{", "B", index=1), piece("}", "B", index=1)],
    ],
)
def test_calls_are_told_apart_however_a_server_labels_them(deltas):
    calls = chat(*deltas).message.calls
    assert [(call.name, call.arguments) for call in calls] == [("A", "{}"), ("B", "{}")]


@pytest.mark.parametrize("deltas", [[], [piece("", "Bash")], [piece('{"command": "r', "Bash")]])
def test_done_without_a_finish_reason_does_not_pass_for_a_whole_reply(deltas):
    with pytest.raises(ModelError, match="ended before"):
        chat(*deltas, finish=None)
    assert chat({"content": "hi"}, piece("{}", "A"), finish=None).message.text == "hi"


def test_content_may_be_a_list_and_may_split_a_character():
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}
    reply = chat({"content": [thought, {"text": "\ud83d"}]}, {"content": "\ude00\ud83d"})
    assert reply.message.blocks == [Thinking("hm", seal=Seal("openai")), Text("😀\ufffd")]


def test_a_gateways_nulls_and_zeros_lose_nothing():
    events = [
        {"type": "message_start", "message": {"usage": {"input_tokens": 9}}},
        {"type": "content_block_start", "content_block": {"type": "text", "text": None}},
        {"type": "content_block_delta", "delta": {"text": "hi", "partial_json": None}},
        {"type": "message_delta", "usage": {"input_tokens": 0, "output_tokens": 2}},
        {"type": "message_stop"},
    ]
    reply = assembled(MessagesAssembler(), events)
    assert (reply.message.text, reply.usage) == ("hi", Usage(9, 2))
