from hypothesis import given
from hypothesis import strategies as st

from ketch.engine.entries import CallResult, Cleared, ModelReply, Note, Repair, UserInput
from ketch.engine.view import View
from ketch.llm import history
from ketch.llm.messages import Text, Thinking, ToolCall, Usage


def entries_for(kind, at):
    def reply(*blocks):
        return ModelReply("model", list(blocks), "end", Usage(), None)

    return {
        "prompt": [UserInput([Text(f"prompt {at}")])],
        "note": [Note(f"note {at}")],
        "reply": [reply(Text(f"reply {at}"))],
        "blank": [reply(Text(" "))],
        "thought": [reply(Thinking("hm", "signed"))],
        "call": [reply(ToolCall(f"c{at}", "Read", "{}")), CallResult(f"c{at}", "result")],
        "clear": [Cleared(list(range(at)))],
        "repair": [Repair("reasoning")],
    }[kind]


KINDS = ["prompt", "note", "reply", "blank", "thought", "call", "clear", "repair"]


@given(st.lists(st.tuples(st.sampled_from(KINDS), st.booleans()), max_size=25))
def test_building_requests_bit_by_bit_equals_building_them_whole(steps):
    view, position = View(), 0
    for kind, is_sent in [("prompt", True), *steps]:
        for entry in entries_for(kind, position):
            view.apply(position, entry)
            position += 1
        if is_sent:
            assert view.messages() == history.sendable([part.message for part in view.parts])
        assert view.size == sum(part.size for part in view.parts)
