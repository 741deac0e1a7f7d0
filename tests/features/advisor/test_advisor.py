import asyncio
import json

import pytest
from features.teams.conftest import repository
from features.teams.steps import bash
from support.cast import LEAD, Cast, Until
from support.model import HttpError, Reply, call
from support.slash import finish, play
from support.turns import only

from ketch import events
from ketch.features.advisor import briefs

__all__ = ["repository"]
PLANNER, REVIEWER = "The agent asks for a plan.", "The agent asks for a review."
WRITE = call("Write", file_path="cart.py", content="total = 41\n")


def plan():
    return call("advisor", mode="plan", proposed_approach="Round late.", decision_needed="Where?")


def review():
    return call("advisor", mode="review", execution_summary="All is well.", confidence="high")


def tools_of(request):
    return sorted(tool["name"] for tool in request.body["tools"])


@pytest.fixture
def model_type():
    return Cast


@pytest.fixture(autouse=True)
def advised(agent):
    agent.settings(model="haiku", advisor={"model": "opus"})


def test_without_the_setting_there_is_no_tool_and_no_review(agent, model):
    agent.settings()
    agent.tools(WRITE)
    assert "advisor" not in tools_of(model.last) and len(model.requests) == 2


def test_a_plan_has_the_history_and_the_brief_and_a_review_the_real_diff(agent, model):
    agent.write("notes.txt", "line\n" * 1500)
    model.play(PLANNER, "1. Round once. Risk: tax.")
    model.play(REVIEWER, "PASS")
    looking, writing = call("Read", file_path="notes.txt"), bash("echo 'total = 42' > cart.py")
    results = agent.tools(looking, plan(), writing, review(), prompt="Mend the cart.")

    assert [each.text for each in results[1::2]] == ["1. Round once. Risk: tax.", "PASS"]
    (planning,), (reviewing,) = model.of(PLANNER), model.of(REVIEWER)
    assert "opus" in planning.body["model"] and "haiku" in model.last.body["model"]
    assert tools_of(planning) == ["WebFetch", "WebSearch"]
    for part in ("Asked: Mend the cart.", "notes.txt", "proposed_approach: Round late."):
        assert part in planning.user_text
    assert len(planning.user_text) < 2000
    assert "+total = 42" in reviewing.user_text
    assert "<mail" not in model.last.user_text


def test_two_calls_a_task_and_max_uses_in_all_even_after_a_resume(agent, model):
    agent.settings(advisor={"maxUses": 3})
    model.play(PLANNER, then="1. Go.")
    model.play(REVIEWER, "PASS")
    first = agent.tools([plan(), review(), plan()])
    second = agent.tools(plan(), plan(), resume=True)

    assert [each.is_error for each in first + second] == [False, False, True, False, True]
    assert "twice for this task" in first[2].text and "3 times, its limit" in second[1].text
    assert len(model.of(PLANNER)) == 2


def test_a_second_plan_does_not_use_up_the_review(agent, model):
    model.play(PLANNER, "1. Go.")
    model.play(REVIEWER, "PASS")
    assert "kept for the review" in agent.tools(plan(), plan(), WRITE)[1].text
    assert len(model.of(REVIEWER)) == 1


@pytest.mark.parametrize(("count", "gap"), [(40, ""), (50, " ")], ids=["diff", "row"])
def test_a_secret_is_hidden_before_the_diff_is_cut(agent, model, monkeypatch, count, gap):
    monkeypatch.setenv("SHOP_TOKEN", "s3cr3t-t0ken-value-123")
    monkeypatch.setattr(briefs, "DIFF_CHARACTERS", 300)
    model.play(REVIEWER, "PASS")
    agent.tools(bash(f"for _ in $(seq {count}); do printf '%s{gap}' $SHOP_TOKEN; done > tokens"))
    (reviewing,) = model.of(REVIEWER)
    assert "characters left out" in reviewing.user_text
    assert not any(part in reviewing.user_text for part in ("s3c", "t0k", "-123"))


def test_one_that_a_crash_cut_short_is_not_resumed(agent, model):
    model.script(plan())
    model.play(PLANNER, Reply(fault="stall"))
    with agent.start("go") as first:
        assert model.stalled.wait(30)
        first.kill()
    assert agent.turn("Hello.", resume=True)[-1].result == "Hello."
    assert len(model.of(PLANNER)) == 1


def test_a_skipped_review_is_asked_for_once_and_its_findings_go_back(agent, model):
    model.play(REVIEWER, "NEEDS_FIX the total is 42.")
    seen = agent.turn(WRITE, "Done.", bash("echo 'total = 42' > cart.py"), "Mended.")

    assert seen[-1].result == "Mended." and "NEEDS_FIX the total is 42." in model.last.user_text
    (reviewing,) = model.of(REVIEWER)
    assert "+total = 41" in reviewing.user_text


def test_a_pass_costs_the_executor_no_call_and_no_change_needs_no_review(agent, model):
    model.play(REVIEWER, "PASS")
    assert agent.turn(WRITE, "Done.")[-1].result == "Done."
    agent.turn(bash("ls"), "Looked.", resume=True)
    assert (len(model.of(LEAD)), len(model.of(REVIEWER))) == (4, 1)


def test_it_has_five_steps_and_only_the_web(agent, model):
    agent.settings(advisor={"subagentType": "general-purpose"})
    model.play(PLANNER, then=lambda _: bash("touch advised"))
    (result,) = agent.tools(plan())

    assert result.is_error and "after 5 steps" in result.text
    assert len(model.of(PLANNER)) == 5 and "last step" in model.of(PLANNER)[-1].user_text
    assert not (agent.project / "advised").exists()


def test_its_failure_does_not_stop_the_executor(agent, model):
    model.play("*", then=HttpError(400, "no such model"))
    seen = agent.turn(plan(), WRITE, "Done.")

    assert (seen[-1].outcome, seen[-1].result) == ("done", "Done.")
    assert "no such model" in model.of(LEAD)[-1].results[0]
    assert any("not reviewed" in each.text for each in only(seen, events.Notice))


def test_an_unknown_agent_or_an_empty_brief_is_only_a_failed_call(agent):
    agent.settings(advisor={"subagentType": "advisor-jr"})
    empty, unknown = agent.tools(call("advisor", mode="review"), plan())
    assert "execution_summary" in empty.text and "advisor-sr" in unknown.text


def test_a_long_answer_is_cut(agent, model):
    model.play(PLANNER, "word " * 5000)
    assert len(agent.tools(plan())[0].text.split()) == 201


def test_its_cost_is_shown_apart(agent, model):
    model.script(plan(), "Done.")
    model.play(PLANNER, Reply("1. Go.", input_tokens=200_000))
    result, cost = play(agent, "go", "/cost")
    (line,) = [line for line in cost.text.splitlines() if "(advisor)" in line]
    assert "opus" in line and "$0.80" in line and result.total_cost_usd > 0.8


def test_a_cancel_stops_the_advisor_too(agent, model):
    model.script(plan())
    model.play(PLANNER, Reply(fault="stall"))

    async def cancelled():
        async with agent.session() as session:
            turn = asyncio.create_task(finish(session, "go"))
            await asyncio.to_thread(model.stalled.wait, 30)
            session.cancel()
            return await turn

    assert asyncio.run(cancelled()).outcome == "interrupted"
    assert agent.turn("Hello.", resume=True)[-1].result == "Hello."
    assert len(model.of(PLANNER)) == 1


@pytest.mark.parametrize("mode", ["in-process", "subprocess"])
def test_a_member_has_its_own_from_its_template(agent, model, repository, mode):
    agent.settings(teammateMode=mode)
    tasks = [
        call("TaskCreate", subject="Cart", owner="junior"),
        call("TaskCreate", subject="Look", owner="qa"),
    ]
    model.play(LEAD, call("InstantiateTeam", name="efficient-team"), tasks)
    model.play(LEAD, Until("Completed task 1", "Finished."), then="Finished.")
    model.play("junior", plan(), WRITE, "Done.", "It is 41 on purpose.")
    model.play("qa", "Seen.")
    model.play(PLANNER, "1. Go.")
    model.play(REVIEWER, "INCOMPLETE no test.")
    agent.turn()

    assert "advisor" in tools_of(model.of("junior")[0])
    assert "advisor" not in tools_of(model.of("qa")[0]) + tools_of(model.of(LEAD)[0])
    (reviewing,) = model.of(REVIEWER)
    assert "+total = 41" in reviewing.user_text and "opus" in reviewing.body["model"]
    assert "It is 41 on purpose." in model.of(LEAD)[-1].user_text
    shown = json.loads(agent.run("team", "show", "members", "--json").stdout)
    assert len(shown) == 6
