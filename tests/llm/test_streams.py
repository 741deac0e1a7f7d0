import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import exchange, streams
from support.model import Reply

from ketch.llm.adapters.anthropic import MessagesAssembler
from ketch.llm.adapters.bedrock import ConverseAssembler
from ketch.llm.adapters.openai_chat_stream import ChatAssembler
from ketch.llm.adapters.think_tags import Speech
from ketch.llm.failures import Cause, ModelError, from_stream
from ketch.llm.framing import sse
from ketch.llm.framing.eventstream import FrameParser
from ketch.llm.framing.sse import EventParser
from ketch.llm.messages import Message, Seal, Text, Thinking, ToolCall, Usage
from ketch.llm.reading import reply_of

TEXTS = st.text("aé😀\n\u2028")
CUTS = st.lists(st.integers(0, 80), max_size=6)
TAG_PIECES = ["<think>", "<think>", "</think>", "</thi", "<", " \n", "a"]


def cut(data, cuts):
    return [data[start:end] for start, end in itertools.pairwise([0, *sorted(cuts), None])]


def parsed(chunks):
    parser = EventParser()
    return [event for chunk in chunks for event in parser.feed(chunk)] + parser.close()


def assembled(assembler, events):
    for event in events:
        assembler.feed(event if isinstance(event, str) else json.dumps(event))
    return reply_of(assembler)


def chat(*deltas, finish="stop"):
    events = [{"choices": [{"delta": delta}]} for delta in deltas]
    return assembled(ChatAssembler(), [*events, {"choices": [{"finish_reason": finish}]}, "[DONE]"])


def piece(arguments, name=None, **labels):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **labels}]}


@given(
    st.lists(st.lists(st.text("aé😀: \u2028\x0c", min_size=1), min_size=1, max_size=2), max_size=3),
    st.sampled_from(["\n", "\r\n", "\r"]),
    CUTS,
)
def test_events_are_the_same_wherever_the_bytes_are_cut(events, newline, cuts):
    blocks = [": hi\nevent: x\n" + "\n".join(f"data: {line}" for line in each) for each in events]
    data = ("\ufeff" + "\n\n".join(blocks)).replace("\n", newline).encode()
    assert parsed(cut(data, cuts)) == ["\n".join(lines) for lines in events]


def test_an_empty_chunk_does_not_split_a_line_ending():
    assert parsed([b"data: a\r", b"", b"\ndata:b"]) == ["a\nb"]


@settings(max_examples=40)
@given(st.lists(TEXTS, max_size=3), st.sampled_from(["\n", "\r\n", "\n\n"]), CUTS)
def test_lines_are_the_same_wherever_the_bytes_are_cut(texts, newline, cuts):
    data = newline.join(json.dumps(text, ensure_ascii=False) for text in texts).encode()
    assert [json.loads(line) for line in exchange.framed("ollama", cut(data, cuts))] == texts


@settings(max_examples=40)
@given(st.lists(TEXTS, max_size=3), CUTS)
def test_frames_are_the_same_wherever_the_bytes_are_cut(texts, cuts):
    data = b"".join(streams.frame("said", text) for text in texts)
    events = exchange.framed("bedrock", cut(data, [at * 3 for at in cuts]))
    assert [json.loads(event) for event in events] == [{"said": text} for text in texts]


def test_a_frame_with_any_byte_changed_is_refused():
    data = streams.frame("said", "hi")
    for at in range(len(data)):
        with pytest.raises(ModelError, match="damaged") as caught:
            exchange.framed("bedrock", [data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]])
        assert caught.value.cause is Cause.TRANSIENT


@pytest.mark.parametrize("dialect", ["openai", "ollama", "bedrock"])
def test_an_event_without_end_is_refused(monkeypatch, dialect):
    monkeypatch.setattr(sse, "MAX_EVENT_BYTES", 50)
    with pytest.raises(ModelError, match="event over"):
        exchange.framed(dialect, [streams.frame("said", "x" * 60)[:12], b"x" * 60])


def test_a_document_among_events_is_an_event_and_other_lines_are_not():
    data = b'retry: 5\nnoise\n\ndata: a\n\n{\n "error": {\n  "code": 503\n }\n}\n'
    first, second = parsed([data])
    assert (first, json.loads(second)) == ("a", {"error": {"code": 503}})


@settings(max_examples=80)
@given(st.lists(st.sampled_from(TAG_PIECES), max_size=6).map("".join), CUTS)
def test_think_tags_are_found_wherever_the_text_is_cut(text, cuts):
    expected = ("", text)
    if text.lstrip().startswith("<think>"):
        thought, _, rest = text.lstrip().removeprefix("<think>").partition("</think>")
        expected = (thought, rest.lstrip())
    for pieces in (cut(text, [at // 4 for at in cuts]), list(text)):
        speech = Speech()
        deltas = [delta for piece in pieces for delta in speech.add(None, piece)] + speech.flush()
        kinds = ("thinking", "text")
        streamed = ["".join(delta.text for delta in deltas if delta.kind == k) for k in kinds]
        assert tuple(streamed) == expected
        assert exchange.meaning(Message("assistant", speech.blocks(Seal("x"))))[:2] == expected


@pytest.mark.parametrize("dialect", ["openai", "ollama"])
def test_a_compatible_servers_think_tags_are_reasoning(dialect):
    reply = exchange.reply(exchange.endpoint(dialect), Reply("<think>Hm.</think>\n\nSo <think>."))
    assert exchange.meaning(reply.message) == ("Hm.", "So <think>.", [])


def test_comments_and_empty_events_are_passed_over():
    noise = ": OPENROUTER PROCESSING\n\ndata:\n\n" + streams.data({"choices": []})
    pieces = [noise, streams.chunk({"content": "a"}), noise, streams.chunk({}, "stop"), noise]
    assert exchange.read("openai", pieces)[0].message.text == "a"


@pytest.mark.parametrize(
    "place",
    [
        lambda usage: {"usage": usage | {"prompt_cache_hit_tokens": 6}},
        lambda usage: {"choices": [{"usage": usage | {"cached_tokens": 6}}]},
        lambda usage: {
            "x_groq": {"usage": usage | {"prompt_tokens_details": {"cached_tokens": 6}}}
        },
    ],
)
def test_usage_is_taken_from_wherever_a_server_puts_it(place):
    events = [place({"prompt_tokens": 9, "completion_tokens": 2})]
    events.append({"choices": [{"finish_reason": "stop"}], "usage": None})
    assert assembled(ChatAssembler(), events).usage == Usage(3, 2, 6)


@pytest.mark.parametrize(
    "event",
    [
        {"error": "lost"},
        {"x_groq": {"error": "lost"}},
        {"choices": [{"error": {"message": "lost"}}]},
    ],
)
def test_an_error_is_taken_from_wherever_a_server_puts_it(event):
    with pytest.raises(ModelError, match="mid-stream: lost"):
        assembled(ChatAssembler(), [event])


def test_arguments_may_be_an_object_under_a_finish_of_stop():
    reply = chat(piece({"a": "é"}, "Read"), finish="stop")
    assert (reply.stop, reply.message.calls) == ("end", [ToolCall("", "Read", '{"a": "é"}')])


@pytest.mark.parametrize("labels", [{"index": 0}, {"index": 0, "id": ""}, {"id": "call_0"}])
def test_whole_calls_with_the_same_labels_are_not_joined(labels):
    deltas = [piece('{"a": 1}', "A", **labels), piece('{"a": 2}', "A", **labels)]
    deltas += [piece("", "B", **labels), piece("{}", **labels)]
    calls = [(call.name, call.arguments) for call in chat(*deltas).message.calls]
    assert calls == [("A", '{"a": 1}'), ("A", '{"a": 2}'), ("B", "{}")]


def test_a_name_that_comes_with_every_piece_is_one_call():
    deltas = [piece(text, "A", index=0) for text in ("", '{"a": ', "{}", "}", "")]
    assert chat(*deltas).message.calls == [ToolCall("", "A", '{"a": {}}')]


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


def test_a_data_field_without_a_colon_is_an_empty_line():
    assert parsed([b"data: a\ndata\ndata: b"]) == ["a\n\nb"]


def test_a_damaged_frame_does_not_take_those_before_it_in_its_chunk():
    parser = FrameParser()
    assert parser.feed(streams.frame("said", 1) + b"a gateway's trailer") == ['{"said": 1}']
    with pytest.raises(ModelError, match="damaged"):
        parser.close()


@pytest.mark.parametrize("figure", [-1, 10**20, 10**400], ids=["negative", "huge", "no float"])
def test_a_figure_that_cannot_be_true_is_left_out(figure):
    chats = {"choices": [{"finish_reason": "stop"}], "usage": {"completion_tokens": figure}}
    chats["usage"]["cost"] = figure
    messages = {"type": "message_stop", "usage": {"input_tokens": True, "output_tokens": figure}}
    messages["usage"]["\ud800"] = 1
    converse = {"messageStop": {}, "metadata": {"usage": {"inputTokens": figure}}}
    cases = [(ChatAssembler, chats), (MessagesAssembler, messages), (ConverseAssembler, converse)]
    for assembler, event in cases:
        reply = assembled(assembler(), [event])
        assert (reply.usage, reply.cost_usd) == (Usage(), None)


def test_a_reply_that_could_not_be_stored_is_tried_again():
    with pytest.raises(ModelError, match="half a character") as caught:
        chat(piece("{}", "Read", id="\ud800"))
    assert caught.value.cause is Cause.TRANSIENT


def test_endless_blanks_are_not_held_back_for_a_tag():
    speech = Speech()
    assert speech.add(None, " " * 1000) == []
    assert [delta.kind for delta in speech.add(None, " ")] == ["text"]


def test_an_error_that_repeats_itself_is_read_at_once():
    assert from_stream("reached your specified " * 12_000).cause is Cause.TRANSIENT
