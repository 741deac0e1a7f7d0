import asyncio
import json
import random

import pytest
from support.counting import SUMMARY, asks_for_summary
from support.filling import context, notices, reads, text_of
from support.model import HttpError, Reply, call
from support.slash import finish, play

from ketch.engine.pins import key_of_text

REQUEST = "Rename `total` to `sum_of`, and   keep the tests green."


@pytest.fixture
def small(window):
    window(20_000, clearResults=False)


@pytest.mark.usefixtures("small")
def test_a_summary_is_suggested_and_then_made_before_the_window_is_full(agent, model, dialect):
    events = agent.turn(*reads(agent, 40, tokens=500), "done", prompt=REQUEST)

    said = notices(events)
    assert said.index("% full. /compact") < said.index("Summarised")
    assert (model.overflows, events[-1].outcome) == (0, "done")
    assert max(bill.tokens for bill in model.bills if not bill.is_summary) < 0.95 * 20_000
    (summary,) = [bill for bill in model.bills if bill.is_summary]
    assert summary.cached > 0.9 * summary.tokens
    assert SUMMARY in model.last.user_text
    assert REQUEST in model.last.user_text


@pytest.mark.usefixtures("small")
def test_a_large_last_result_does_not_cost_the_summary_its_cache(agent, model):
    agent.tools(*reads(agent, 15), *reads(agent, 1, tokens=3500, name="large"))
    (summary,) = [bill for bill in model.bills if bill.is_summary]
    assert summary.cached > 0.9 * summary.tokens
    assert model.last.results[-1].startswith("large0.txt line 0")


def test_what_still_holds_comes_back_word_for_word(agent, model, window):
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "echo Ticket 77"}]}]}
    window(20_000, clearResults=False, outputStyle="concise", hooks=hooks)
    agent.write("KETCH.md", "Use tabs.")
    agent.write("sub/KETCH.md", "Down here, use spaces.")
    agent.write("sub/a.txt", "a")

    steps = [call("Read", file_path="sub/a.txt"), *reads(agent, 45)]
    agent.tools(*steps, prompt=REQUEST, permission_mode="plan")

    assert len(model.summary_requests) >= 2
    assert "Use tabs." in model.last.system
    standing = [
        REQUEST,
        "use spaces.",
        "Plan mode",
        "Keep replies short",
        "Ticket 77",
        "Working dir",
    ]
    assert [model.last.user_text.count(text) for text in standing] == [1] * len(standing)


def test_compact_keeps_the_latest_messages_and_takes_an_instruction(agent, model):
    agent.settings(compactKeepN=4)
    model.script(*reads(agent, 5), "one", "two")
    play(agent, "first", "/compact keep the names", "second")
    assert "keep the names" in model.summary_requests[0].user_text
    assert [result[:5] for result in model.last.results] == ["file4"]


def test_a_resume_sees_the_summary_and_the_transcript_keeps_everything(agent, model):
    agent.settings(compactKeepN=0)
    model.script(*reads(agent, 3), "one")
    session_id = play(agent, "first", "/compact")[0].session_id

    found = agent.tools(context(scope="recall", query="file1.txt line 7"), resume=True)[0]

    assert SUMMARY in model.last.user_text
    assert len(model.last.results) == 1
    assert "file1.txt line 7" in found.text
    assert "file1.txt line 7" in agent.run("session", "export", session_id).stdout


def test_pinned_messages_outlast_every_summary(agent, model):
    agent.settings(compactKeepN=0)
    pinned_read, *others = reads(agent, 7)
    model.script(pinned_read, "The key is blue.", *others[:3], "two", *others[3:], "three", "four")

    async def scenario():
        async with agent.session() as session:
            await finish(session, "Never touch main.")
            for key in (key_of_text("Never touch main."), key_of_text("The key is blue.")):
                await finish(session, f"/pin {key}")
            await finish(session, f"/pin {pinned_read.id}")
            for line in ("more", "/compact", "yet more", "/compact", "last"):
                await finish(session, line)

    asyncio.run(scenario())
    for text in ("Never touch main.", "The key is blue.", "file0.txt line 49"):
        assert model.last.user_text.count(text) == 1


def test_the_summary_is_paid_for(agent, model):
    agent.settings(compactKeepN=0)
    model.script(*reads(agent, 3), "one")
    _, before, _, after = play(agent, "first", "/cost", "/compact", "/cost")
    assert before.text != after.text


def test_with_little_to_summarise_nothing_is_asked(agent, model):
    model.script("one")
    assert "nothing to summarise" in play(agent, "first", "/compact")[-1].text
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    "failures",
    [
        [HttpError(400, "no")],
        ["", ""],
        [Reply("No.", stop="refusal")] * 2,
        ["longer than the history " * 1000],
    ],
    ids=["error", "empty", "refusal", "long"],
)
def test_a_failed_summary_leaves_the_history_as_it_was(agent, model, failures):
    agent.settings(compactKeepN=0)
    model.summaries += failures
    model.script(*reads(agent, 3), "one", "two")

    _, failed, _ = play(agent, "first", "/compact", "second")

    assert "The history is as it was" in failed.error
    model.requests[:] = [each for each in model.requests if not asks_for_summary(each)]
    model.assert_append_only()


def test_a_model_that_calls_a_tool_instead_is_asked_without_tools(agent, model):
    agent.settings(compactKeepN=0)
    model.summaries.append(call("Bash", command="touch made"))
    model.script(*reads(agent, 3), "one", "two")
    play(agent, "first", "/compact", "second")
    assert "tools" not in model.summary_requests[-1].body
    assert SUMMARY in model.last.user_text
    assert not (agent.project / "made").exists()


@pytest.mark.parametrize("settings", [{"compactMode": "manual"}, {"autoCompact": False}])
def test_manual_mode_is_silent_until_an_overflow(agent, model, window, settings):
    window(20_000, clearResults=False, **settings)
    events = agent.turn(*reads(agent, 24), "done")
    assert "% full" not in notices(events)
    assert (model.overflows, events[-1].outcome) == (1, "done")


@pytest.mark.parametrize(("mode", "suggests"), [("strategic", True), ("auto", False)])
def test_strategic_mode_suggests_early_and_only_between_tasks(agent, window, mode, suggests):
    window(20_000, compactMode=mode)
    events = agent.turn(*reads(agent, 11), "done")
    assert ("between tasks" in notices(events[-3:])) is suggests
    assert notices(events[:-3]) == ""


def test_an_overflow_is_met_by_clearing_first(agent, model, dialect):
    model.window = 20_000  # ketch believes that it is larger
    assert agent.turn(*reads(agent, 40), "done")[-1].outcome == "done"
    assert (model.overflows, model.summary_requests) == (1, [])


def test_a_history_far_over_the_window_is_summarised_in_pieces(agent, model, window):
    agent.tools(*reads(agent, 30))
    window(8000, clearResults=False)
    model.summaries += [f"Summary {number}." for number in range(20)]

    assert agent.turn("two", resume=True)[-1].outcome == "done"

    pieces = [request.user_text for request in model.summary_requests]
    assert len(pieces) > 3
    assert all(f"Summary {number}." in piece for number, piece in enumerate(pieces[1:]))
    assert all(f"file{number}.txt line 20" in "".join(pieces) for number in range(28))
    assert f"Summary {len(pieces) - 1}." in model.last.user_text


def test_a_prompt_that_can_never_fit_stops_with_what_fills_the_window(agent, model, window):
    window(20_000)
    agent.tools(*reads(agent, 8))
    result = agent.turn(prompt=text_of("paste", 30_000), resume=True)[-1]
    assert result.outcome == "limit"
    assert "it holds: your messages" in result.error
    assert model.overflows <= 4


def test_three_fruitless_rounds_are_the_last(agent, model):
    agent.tools(*reads(agent, 30))
    refusals = [HttpError(400, "prompt is too long")] * 9
    before = len(model.requests)
    assert agent.turn(*refusals, resume=True)[-1].outcome == "limit"
    assert len(model.requests) - len(model.summary_requests) - before <= 4


def test_the_hooks_are_told_before_and_after(agent, model, tmp_path):
    hook = [{"hooks": [{"type": "command", "command": f"(cat; echo) >> {tmp_path}/log"}]}]
    agent.settings(compactKeepN=0, hooks={"PreCompact": hook, "PostCompact": hook})
    model.script(*reads(agent, 3), "one")
    play(agent, "first", "/compact names")
    before, after = map(json.loads, (tmp_path / "log").read_text().splitlines())
    assert (before["trigger"], before["custom_instructions"]) == ("manual", "names")
    assert (after["hook_event_name"], after["compact_summary"]) == ("PostCompact", SUMMARY)


def calls_a_tool_if_it_can(request):
    return call("Glob", pattern="*") if "tools" in request.body else SUMMARY


@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_results_turns_and_summaries_keeps_going(agent, model, dialect, window, seed):
    chance = random.Random(seed)
    window(16_000, compactKeepN=chance.choice([0, 3, 10]), autoCompact=seed != 3)
    model.summaries += [calls_a_tool_if_it_can] * (seed % 2) * 60
    for turn in range(5):
        steps = []
        for step in range(chance.randrange(1, 8)):
            size = chance.choice([20, 300, 2500])
            calls = reads(agent, chance.choice([1, 1, 3]), size, f"t{turn}s{step}-")
            words = text_of("talk", chance.choice([0, 1500]))
            steps.append(Reply(words, calls, thinking=chance.choice([None, "Hm."])))
        result = agent.turn(*steps, "done", prompt=f"Task {turn}.", resume=turn > 0)[-1]
        assert result.outcome == "done", result.error
        assert f"Task {turn}." in model.last.user_text


@pytest.mark.usefixtures("small")
def test_a_failed_summary_does_not_put_off_the_next_once_there_has_been_room(agent, model):
    model.summaries.append(HttpError(400, "no"))

    filling = iter(reads(agent, 60, tokens=300))

    def until_summarised(_request):
        if model.summary_requests:
            model.script(*reads(agent, 40, tokens=500), "done")
            return "full"
        model.script(until_summarised)
        return next(filling)

    model.script(until_summarised)
    play(agent, "first", "/undo", "second")
    assert (len(model.summary_requests), model.overflows) == (2, 0)


def test_the_early_suggestion_does_not_use_up_the_one_at_90_percent(agent, model, window):
    window(20_000, compactMode="strategic", clearResults=False)
    model.script(*reads(agent, 11), "one", *reads(agent, 20, 300, "more"), "two")

    async def scenario():
        async with agent.session() as session:
            return [notices([event async for event in session.prompt(each)]) for each in "ab"]

    first, second = asyncio.run(scenario())
    assert "between tasks" in first
    assert second.count("by itself at 95%") == 1


def test_reads_that_are_pinned_together_outlast_summaries_together(agent, model):
    agent.settings(compactKeepN=0)
    together = reads(agent, 2, name="pair")
    model.script(together, *reads(agent, 3), "one", *reads(agent, 4, name="more"), "two", "three")
    play(agent, "first", f"/pin {together[0].id}", "/compact", "second", "/compact", "third")
    assert len(model.summary_requests) == 2
    assert [model.last.user_text.count(f"pair{n}.txt line 49") for n in (0, 1)] == [1, 1]


def test_a_result_pinned_after_it_was_cleared_is_quoted_whole(agent, model, window):
    window(20_000, compactKeepN=0)
    steps = reads(agent, 15)
    model.script(*steps, "one", "two")
    play(agent, "first", f"/pin {steps[0].id}", "/compact", "second")
    assert model.summary_requests[0].results[0].startswith("[Cleared")
    assert "file0.txt line 49" in model.last.user_text


def test_a_request_that_has_been_answered_is_not_put_again_without_its_answer(agent, model):
    agent.settings(compactKeepN=0)
    model.script(*reads(agent, 3), "Dropped it.", "two")
    play(agent, "Drop the table.", "/compact", "second")
    assert "Drop the table." not in model.last.user_text


@pytest.mark.usefixtures("small")
def test_a_cancel_during_a_summary_loses_nothing_and_the_next_turn_summarises(agent, model):
    model.summaries.append(Reply("Half a summary", fault="stall"))
    model.script(*reads(agent, 40, tokens=500), "done")

    async def scenario():
        async with agent.session() as session:
            first = asyncio.create_task(session.run(REQUEST))
            await asyncio.to_thread(model.stalled.wait, 20)
            session.cancel()
            return await first, await session.run("go on")

    cancelled, resumed = asyncio.run(scenario())
    assert cancelled.outcome != "done"
    assert (resumed.outcome, model.overflows) == ("done", 0)
    assert model.summary_requests[-1].results[0].startswith("file0.txt line 0")
    assert "Half a summary" not in json.dumps(model.last.body)


@pytest.mark.usefixtures("small")
def test_a_steer_during_a_summary_goes_into_the_very_next_request(agent, model):
    model.script(*reads(agent, 40, tokens=500), "done")

    async def scenario():
        async with agent.session() as session:
            loop = asyncio.get_running_loop()

            def steer(_request):
                loop.call_soon_threadsafe(session.steer, "and mind the docs")
                return SUMMARY

            model.summaries.append(steer)
            return await session.run(REQUEST)

    assert asyncio.run(scenario()).outcome == "done"
    (summary,) = model.summary_requests
    assert "and mind the docs" in model.requests[model.requests.index(summary) + 1].user_text


def test_a_summary_straight_after_a_model_switch_carries_over(agent, model):
    agent.settings(compactKeepN=3)
    thoughtful = [Reply(calls=[each], thinking="Hm.") for each in reads(agent, 5)]
    model.script(*thoughtful, "one", "two")
    done = play(agent, "first", "/model gpt-4.1", "/compact", "second")
    assert [each.error for each in done] == [None] * 4
    assert not model.last.is_anthropic
    assert SUMMARY in model.last.user_text


def test_a_small_model_is_not_said_to_fetch_back_what_it_cannot(agent, model):
    agent.settings(models={"gpt-4.1": {"lean": True, "contextWindow": 10_000}})
    said = notices(agent.turn(*reads(agent, 14, tokens=500), "done", model="gpt-4.1"))
    assert "The transcript keeps them" in said
    assert "fetch them back" not in said
