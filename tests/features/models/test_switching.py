import asyncio
import json

import pytest
from support.filling import notices
from support.model import KEY, HttpError, Reply, call
from support.pictures import PNG
from support.slash import finish, git, play
from support.turns import only

from ketch.events import ModelChanged, Retrying, ToolStarted

SONNET, GPT = "anthropic/claude-sonnet-5-5", "openai/gpt-4.1"
DOWN = HttpError(529, "Overloaded")
LOOK = Reply(calls=[call("Glob", pattern="*")], thinking="hm")


def asked(model):
    return [request.body["model"] for request in model.requests]


def switch_at(agent, kind, line):
    async def run():
        events = []
        async with agent.session() as session:
            async for event in session.prompt("go"):
                events.append(event)
                if only(events, kind) == [event]:
                    assert (await finish(session, line)).error is None
                    (agent.project / "gate").write_text("\n")
        return events

    return asyncio.run(run())


def test_a_switch_in_mid_turn_takes_effect_at_the_next_request(agent, model):
    waiting = call("Bash", command="until [ -e gate ]; do :; done; echo passed")
    model.script(Reply(calls=[waiting], thinking="hm"), "done")

    events = switch_at(agent, ToolStarted, "/model gpt-4.1")

    assert asked(model) == ["claude-sonnet-5-5", "gpt-4.1"]
    assert "passed" in model.last.results[0]
    assert [event.model for event in only(events, ModelChanged)] == [GPT]
    assert events[-1].total_cost_usd == pytest.approx((300 + 280) / 1e6)


def test_a_switch_ends_the_retries_of_a_model_that_is_down(agent, model):
    agent.settings(maxRetries=100)
    slow = HttpError(529, headers={"retry-after-ms": "50"})
    model.script(*[lambda request: slow if request.body["model"] != "gpt-4.1" else "ok"] * 100)

    assert switch_at(agent, Retrying, "/model gpt-4.1")[-1].result == "ok"
    assert len(model.requests) < 100


def test_a_fallback_takes_over_visibly_with_the_history(agent, model):
    agent.settings(maxRetries=1, fallbackModels=["groq/none", "gpt-4.1"])

    events = agent.turn(LOOK, DOWN, DOWN, "done")

    assert asked(model) == ["claude-sonnet-5-5"] * 3 + ["gpt-4.1"]
    assert len(model.last.results) == 1
    assert "The fallback groq/none cannot be used: none needs a key" in notices(events)
    assert f"(HTTP 529: Overloaded). {GPT} takes over. /model {SONNET} goes back." in notices(
        events
    )
    assert (events[-1].result, only(events, ModelChanged)[0].model) == ("done", GPT)


def test_what_a_failed_model_had_streamed_is_declared_void(agent, model):
    agent.settings(maxRetries=0, fallbackModels=["gpt-4.1"])
    events = agent.turn(Reply("Half a thought", fault="error"), "whole")
    assert (len(only(events, Retrying)), events[-1].result) == (1, "whole")


def test_a_fallback_stays_for_the_run_and_a_resume_goes_back(agent, model):
    agent.settings(maxRetries=0, fallbackModels=["gpt-4.1"])
    model.script(HttpError(429, "insufficient_quota"), "1", "2")

    play(agent, "a", "b")
    agent.turn("3", resume=True)

    assert asked(model) == ["claude-sonnet-5-5", "gpt-4.1", "gpt-4.1", "claude-sonnet-5-5"]


def test_when_the_fallback_fails_later_the_chosen_model_is_tried_again(agent, model):
    agent.settings(maxRetries=0, fallbackModels=["haiku"])
    model.script(DOWN, "1", DOWN, "2")

    assert play(agent, "a", "b")[-1].result == "2"
    assert [name.split("-")[1] for name in asked(model)] == ["sonnet", "haiku", "haiku", "sonnet"]


def test_each_model_is_tried_once_a_turn(agent, model):
    agent.settings(maxRetries=0, fallbackModels=["haiku", "sonnet", "claude-haiku-5-5", "gpt-4.1"])

    result = agent.turn(DOWN, HttpError(404), DOWN)[-1]

    assert asked(model) == ["claude-sonnet-5-5", "claude-haiku-5-5", "gpt-4.1"]
    assert (result.outcome, result.error[:16]) == ("failed", "openai: HTTP 529")


@pytest.mark.parametrize("status", [400, 401, 404])
def test_a_mistake_is_not_hidden_by_a_fallback(agent, model, status):
    agent.settings(fallbackModels=["gpt-4.1"])
    assert agent.turn(HttpError(status))[-1].outcome == "failed"
    assert len(model.requests) == 1


def test_under_a_budget_a_model_without_a_price_is_no_fallback(agent, model):
    agent.settings(maxRetries=0, maxBudget=1, fallbackModels=["openai/unheard-of"])
    events = agent.turn(DOWN)
    assert "the price of unheard-of is unknown" in notices(events)
    assert events[-1].outcome == "failed"


def test_effort_and_thinking_change_at_once_and_follow_a_switch(agent, model):
    model.script("1", "2", "3")
    lines = ["/effort max", "a", "/model claude-opus-4-5", "/thinking 4000", "b", "/model gpt-4.1"]

    *_, shown, _, bad = play(agent, *lines, "/effort", "c", "/thinking 12")

    first, second, third = (request.body for request in model.requests)
    assert first["output_config"] == {"effort": "max"}
    assert (second["output_config"], second["thinking"]["budget_tokens"]) == (
        {"effort": "high"},
        4000,
    )
    assert second["max_tokens"] == 8192 + 4000
    assert "reasoning_effort" not in third and "takes no effort level" in shown.text
    assert "at least 1024" in bad.error


def test_the_effort_flag_reaches_the_request(agent, model):
    model.script("ok")
    assert agent.run("--effort", "low", "hi").returncode == 0
    assert model.last.body["output_config"] == {"effort": "low"}


def test_a_control_that_is_refused_after_all_is_left_out_from_then_on(agent, model):
    agent.settings(effortLevel="low")

    events = agent.turn(HttpError(400, "output_config.effort: Extra inputs"), LOOK, "done")

    assert ["output_config" in request.body for request in model.requests] == [True, False, False]
    assert "Leaving out thinking and effort" in only(events, Retrying)[0].reason


def test_a_model_that_cannot_see_leaves_the_image_for_the_next(agent, model):

    agent.settings(models={"gpt-4.1": {"images": False}})
    model.script("1", "2")

    async def run():
        async with agent.session(model="gpt-4.1") as session:
            await session.run("look", images=[PNG])
            await finish(session, f"/model {SONNET}")
            await session.run("and now?")

    asyncio.run(run())

    assert "cannot see images" in model.requests[0].user_text
    assert "image/png" in json.dumps(model.last.body)


@pytest.fixture
def change(agent):
    git(agent, "config", "user.name", "Test")
    git(agent, "config", "user.email", "test@example.test")
    agent.write("a.txt", "a\n")


def test_side_work_goes_to_the_small_tier_without_thinking_and_is_counted(agent, model, change):
    model.script("Add a")

    _, cost = play(agent, "/commit --yes", "/cost")

    assert (asked(model), model.last.body["thinking"]) == (
        ["claude-haiku-5-5"],
        {"type": "disabled"},
    )
    assert "claude-haiku-5-5` (commit) | 1 |" in cost.text


def test_without_the_small_tier_the_model_in_use_does_the_side_work(agent, model, change):
    model.script(HttpError(404), "Add a")
    assert play(agent, "/commit --yes")[0].error is None
    assert asked(model) == ["claude-haiku-5-5", "claude-sonnet-5-5"]


def test_a_small_model_that_is_named_is_not_replaced_unsaid(agent, model, change):
    agent.settings(smallModel="x/tiny", providers={"x": {"apiBase": model.url, "apiKey": KEY}})
    model.script(HttpError(404))
    assert "Check the model's name (tiny)" in play(agent, "/commit --yes")[0].error
