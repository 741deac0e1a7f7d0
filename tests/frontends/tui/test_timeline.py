import asyncio

from support.model import Reply, call
from support.turns import only

from ketch import events
from ketch.engine import entries, replay
from ketch.events import ToolFinished
from ketch.frontends.tui.draw import palette
from ketch.frontends.tui.reader import Reader
from ketch.frontends.tui.timeline import Timeline
from ketch.llm.messages import ToolCall, Usage


def timeline_of(happened):
    timeline = Timeline()
    for event in happened:
        timeline.take(event)
    return timeline


def lines(timeline):
    rows = Reader(timeline.items).draw(80, 1000, palette.named("dark"), ())
    return [" ".join(row.text.split()) for row in rows if row.text.strip()]


def test_a_turn_looks_the_same_live_and_resumed(agent):
    agent.write("a.py", "x = 1\n")
    looking = [call("Read", file_path="a.py"), call("Read", file_path="gone.py")]
    live = agent.turn(
        Reply("\n\n\n\n\n\nLook", looking, thinking="First this.\nThen that."),
        call("Edit", file_path="a.py", old_string="1", new_string="2"),
        call("Bash", command="echo hi"),
        "All **done**.",
    )

    async def history():
        async with agent.session(resume=True) as session:
            return list(session.history())

    first, again = timeline_of(live), timeline_of(asyncio.run(history()))

    assert lines(first) == lines(again)
    assert [item.pin_key for item in first.items] == [item.pin_key for item in again.items]
    shown = lines(first)
    assert shown[:4] == [
        "› go",
        "▸ Thinking: First this. Then that.",
        "Look",
        "✓ Read a.py, gone.py",
    ]
    assert "gone.py" in shown[4]
    assert shown[-5:] == [
        "✓ Edit a.py +1 -1",
        "1 - x = 1",
        "1 + x = 2",
        "✓ Bash echo hi hi",
        "All done.",
    ]


def test_a_retry_takes_back_what_had_streamed(agent):
    timeline = timeline_of(agent.turn(Reply("Half an answer", fault="drop"), "Whole."))

    prompt, retry, answer = (item.text for item in timeline.items)
    assert (prompt, answer) == ("go", "Whole.")
    assert retry.startswith("Retry 1")
    assert timeline.latest_answer() == "Whole."


def test_thinking_shows_its_latest_line_and_unfolds():
    timeline = timeline_of([events.ThinkingDelta("One.\nTw"), events.ThinkingDelta("o.")])
    assert lines(timeline) == ["▸ Thinking: Two."]

    timeline.items[0].toggle()

    assert lines(timeline) == ["▾ Thinking", "One.", "Two."]


def test_a_running_command_shows_its_last_lines_and_a_progress_bar_once():
    output = ["".join(f"line {n}\r\n" for n in range(20)), "10%\r", "50%\r90%", "\r"]
    timeline = timeline_of(
        [
            events.ToolStarted("1", "Bash", {}, "make"),
            *(events.ToolOutput("1", text) for text in output),
        ]
    )
    assert lines(timeline) == ["• Bash make", "line 16", "line 17", "line 18", "line 19", "90%"]

    timeline.take(events.ToolFinished("1", "Bash", "10%\r100%\n", False))

    assert lines(timeline) == ["✓ Bash make 100%"]


def test_a_cancel_closes_running_calls_and_keeps_their_output():
    timeline = timeline_of(
        [
            events.ToolStarted("1", "Bash", {}, "make"),
            events.ToolOutput("1", "compiling\n"),
            events.Result("s", "", True, "interrupted", "Interrupted. Go on with --continue."),
        ]
    )

    assert lines(timeline) == ["✗ Bash make", "compiling", "Not finished.", "! Interrupted."]


def test_a_long_diff_and_a_long_prompt_are_folded():
    diff = "--- a\n+++ a\n@@ -0,0 +1,100 @@\n" + "+x\n" * 100
    timeline = timeline_of(
        [
            events.TurnStarted("s", "m", "p\n" * 50, 0),
            events.ToolStarted("1", "Write", {}, "a"),
            events.ToolFinished("1", "Write", "ok", False, diff),
        ]
    )
    assert {"… 77 more characters", "… 76 more lines"} <= set(lines(timeline))

    for item in timeline.items:
        item.toggle()

    assert len(lines(timeline)) == 50 + 1 + 100


def test_calls_are_replayed_in_the_order_they_were_made_not_finished():
    calls = [ToolCall(name, "Read", "{}") for name in ("slow", "quick")]
    stored = [
        entries.ModelReply("model", calls, "calls", Usage(), None),
        entries.CallResult("quick", "b"),
        entries.CallResult("slow", "a"),
    ]
    finished = only(list(replay.as_events(stored, "id")), ToolFinished)
    assert [each.text for each in finished] == ["a", "b"]
