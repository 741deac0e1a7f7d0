import asyncio
import json

import pytest
from support.model import Call, HttpError, Reply, call
from support.turns import cancel, only, turn_with

from ketch.engine.conversation import NOT_RUN
from ketch.events import (
    Prompt,
    ReplyFinished,
    Result,
    Retrying,
    TextDelta,
    ToolFinished,
    ToolStarted,
)


def missing():
    return call("Read", file_path="missing.txt")


def cut_call():
    return Reply(calls=[Call("Write", '{"file_path": "a.txt", "content": "hal')], stop="length")


def test_calls_run_in_order_and_their_results_go_back(agent, model, dialect):
    write = call("Write", file_path="a.txt", content="one")
    edit = call("Edit", file_path="a.txt", old_string="one", new_string="two")
    result = agent.turn([write, edit, call("Read", file_path="a.txt")], "Done.")[-1]

    assert model.last.results[2] == "two"
    assert (result.outcome, result.result, result.num_turns) == ("done", "Done.", 2)
    assert (result.usage.input_tokens, result.usage.output_tokens) == (200, 20)


def test_read_only_neighbours_run_together_and_a_write_waits_for_them(agent):
    agent.write("a.txt", "a")
    reads = [call("Read", file_path="a.txt"), call("Glob", pattern="*.txt")]
    events = agent.turn([*reads, call("Write", file_path="b.txt", content="b"), missing()], "ok")

    steps = [type(event) for event in only(events, ToolStarted | ToolFinished)]
    together = [ToolStarted, ToolStarted, ToolFinished, ToolFinished]
    assert steps == together + [ToolStarted, ToolFinished] * 2


def test_a_steer_during_a_call_goes_into_the_very_next_request(agent, model, dialect):
    steered = asyncio.Event()

    async def work():
        await steered.wait()

    def steer(session):
        session.steer("use tabs")
        steered.set()

    model.script(call("work"), "ok")
    turn_with(agent, ToolStarted, steer, tools=[work])

    assert model.requests[1].user_text.endswith("use tabs")
    model.assert_append_only()


def test_a_steer_during_the_last_reply_gets_an_answer(agent, model):
    model.script("first", "second")
    events = turn_with(agent, TextDelta, lambda session: session.steer("also this"))

    assert events[-1].result == "second"
    assert model.last.user_text.endswith("also this")


def test_a_steer_right_behind_the_prompt_stays_behind_it(agent, model):
    async def scenario():
        async with agent.session() as session:
            session.send(Prompt("first"))
            session.steer("second")
            async for event in session.events():
                if isinstance(event, Result):
                    break

    model.script("ok")
    asyncio.run(scenario())
    assert model.last.user_text.endswith("first\nsecond")


def test_a_steer_just_as_the_turn_ends_is_still_answered(agent, model):
    async def scenario():
        async with agent.session() as session:
            session.send(Prompt("first"))
            async for event in session.events():
                if isinstance(event, ReplyFinished) and event.text == "one":
                    session.steer("second")
                if isinstance(event, Result) and event.result == "two":
                    return

    model.script("one", "two")
    asyncio.run(scenario())
    assert model.last.user_text.endswith("first\nsecond")


def test_a_cancel_in_mid_stream_keeps_the_text_so_far(agent, model):
    model.script(Reply("Half an answer", fault="stall"))
    result = turn_with(agent, TextDelta, cancel)[-1]

    assert result.outcome == "interrupted"
    assert result.result.startswith("Half an")


def test_a_cancel_answers_every_call_and_starts_no_more(agent, model):
    async def scenario():
        async def hang():
            session.cancel()
            await asyncio.Event().wait()

        async with agent.session(tools=[hang]) as session:
            return await session.run("go"), await session.run("again")

    model.script([call("hang"), call("Write", file_path="a.txt", content="a")], "ok")
    first, second = asyncio.run(scenario())

    assert (first.outcome, second.outcome) == ("interrupted", "done")
    assert model.last.results == ["[Interrupted. It may have run in part.]", NOT_RUN]
    assert not (agent.project / "a.txt").exists()


def test_a_cancel_ends_the_wait_before_a_retry(agent, model):
    model.script(HttpError(429, headers={"retry-after": "500"}))
    assert turn_with(agent, Retrying, cancel)[-1].outcome == "interrupted"


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (Call("Raed", "{}"), "Did you mean Read?"),
        (Call("Read", '{"file_path": '), "not valid JSON"),
        (Call("Read", "[1]"), "must be a JSON object"),
        (Call("Read", "[" * 5000), "not valid JSON"),
        (Call("Read", '{"file_path": "\\ud800"}'), "surrogate"),
        (call("Read"), "missing required field `file_path`"),
        (call("Read", filepath="a"), "Did you mean file_path?"),
        (call("Read", file_path="a", limit="many"), "Schema: {"),
        (call("Read", file_path="a", limit="[oops"), "$.limit"),
        (call("Read", file_path="a\0b"), "NUL"),
        (call("Read", file_path="a" * 300), "too long"),
    ],
)
def test_a_mistake_comes_back_with_its_cure(agent, mistake, advice):
    (result,) = agent.tools(mistake)
    assert result.is_error
    assert advice in result.text


@pytest.mark.parametrize(
    "arguments",
    [
        '{"file_path": "a.txt", "offset": "2", "limit": "1"}',
        '{"file_path": "a.txt", "offset": 2.0, "limit": 1}',
        json.dumps('{"file_path": "a.txt", "offset": 2, "limit": 1}'),
    ],
)
def test_a_slip_with_one_meaning_is_accepted(agent, arguments):
    agent.write("a.txt", "one\ntwo\nthree\n")
    (result,) = agent.tools(Call("Read", arguments))
    assert "two" in result.text
    assert "three" not in result.text


def test_a_repeated_failure_draws_a_nudge_and_then_ends_the_turn(agent, model):
    result = agent.turn(*[missing() for _ in range(10)])[-1]

    assert "times in a row" not in model.requests[2].user_text
    assert "failed 3 times in a row" in model.requests[3].user_text
    assert (result.outcome, result.num_turns) == ("limit", 10)


def test_the_same_success_beside_a_failure_is_no_progress(agent):
    replies = [[call("Glob", pattern="*"), missing()] for _ in range(10)]
    assert "same failing Read call 10 times" in agent.turn(*replies)[-1].error


def test_new_work_beside_a_failure_is_progress(agent, model):
    replies = [[call("Write", file_path=f"{n}.txt", content="x"), missing()] for n in range(4)]
    agent.tools(*replies)
    assert "times in a row" not in model.last.user_text


def test_a_cut_off_call_never_runs_and_is_asked_for_at_the_full_limit(agent, model):
    limits = {"models": {"claude-small": {"outputLimit": 50_000}}}
    whole = call("Write", file_path="a.txt", content="whole")
    results = agent.tools(cut_call(), whole, model="claude-small", settings=limits)

    assert [request.body["max_tokens"] for request in model.requests] == [8192, 50_000, 8192]
    assert model.requests[1].blocks == model.requests[0].blocks
    assert len(results) == 1
    assert (agent.project / "a.txt").read_text() == "whole"


def test_a_call_cut_off_twice_is_asked_for_in_parts(agent, model, dialect):
    assert agent.tools(cut_call(), cut_call()) == []
    assert "smaller calls" in model.last.user_text


def test_the_output_limit_leaves_room_for_thinking_and_can_be_set(agent, model):
    agent.turn("a")
    agent.turn("b", settings={"maxOutputTokens": 500})
    assert [request.body["max_tokens"] for request in model.requests] == [8192 + 16_384, 500]


def test_cut_off_text_is_continued_and_joined(agent, model, dialect):
    result = agent.turn(Reply("one ", stop="length"), Reply("two ", stop="length"), "three")[-1]
    assert (result.outcome, result.result) == ("done", "one two three")
    model.assert_append_only()


def test_a_paused_reply_is_continued(agent):
    assert agent.turn(Reply("one ", stop="pause_turn"), "two")[-1].result == "one two"


def test_text_is_continued_five_times_at_most(agent):
    result = agent.turn(*[Reply("ab", stop="length")] * 7)[-1]
    assert (result.outcome, result.result) == ("limit", "ab" * 6)


def test_a_continuation_that_yields_under_half_is_the_last(agent):
    result = agent.turn(Reply("a" * 10, stop="length"), Reply("b" * 4, stop="length"), "c")[-1]
    assert (result.outcome, result.result) == ("limit", "a" * 10 + "b" * 4)


@pytest.mark.parametrize("nothing", ["", " \n"])
def test_an_empty_reply_is_asked_for_again(agent, nothing):
    assert agent.turn(nothing, "Here.")[-1].result == "Here."


def test_a_refusal_fails_the_turn_and_runs_no_call(agent):
    events = agent.turn(Reply(calls=[missing()], stop="refusal"))
    assert events[-1].outcome == "failed"
    assert only(events, ToolStarted) == []


def test_a_retry_is_not_counted_as_a_model_call(agent):
    result = agent.turn(HttpError(529), "Whole.")[-1]
    assert (result.result, result.num_turns) == ("Whole.", 1)


def test_a_conversation_over_the_window_is_a_limit(agent):
    result = agent.turn(HttpError(400, "prompt is too long"))[-1]
    assert result.outcome == "limit"
    assert "start a new session" in result.error
