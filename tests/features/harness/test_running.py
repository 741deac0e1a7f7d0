import asyncio
import json
import signal

import pytest
from features.teams.steps import bash, send
from support.cast import LEAD, Gate, status_when
from support.model import HttpError, Reply, call
from support.slash import finish, play
from support.staff import declare

from ketch.events import Answer

CHAIN = """
steps:
  - {id: a, prompt: First.}
  - {id: b, needs: a, prompt: Second.}
  - {id: c, needs: b, prompt: Third.}
"""
PLANNED = CHAIN.replace("First.", "First., plan_approval: true")
REFUSED = HttpError(400, "bad request")


def run(agent, steps, line="/job x", **options):
    declare(agent, steps)
    return play(agent, line, **options)[0]


def test_after_a_kill_no_finished_step_is_repeated(agent, model):
    declare(agent, CHAIN)
    model.play("b", call("TaskList"), Reply(fault="stall"), "Two.")
    with agent.start("harness", "run", "job", "the input") as first:
        assert model.stalled.wait(30)
        first.send_signal(signal.SIGKILL)
    resumed = agent.run("harness", "run", "job")

    assert (resumed.returncode, resumed.stdout) == (0, "Reported.\n"), resumed.stderr
    assert [len(model.of(step)) for step in "abc"] == [1, 3, 1]
    assert len(model.of("b")[-1].results) == 1
    assert "Two." in model.asked("c")
    assert [each.name for each in agent.project.glob("_workspace/job/[0-9]")] == ["1"]


def test_a_cancelled_run_stops_its_agents_and_goes_on_when_called_again(agent, model):
    declare(agent, CHAIN)
    model.play("b", Reply(fault="stall"), "Two.")

    async def twice():
        async with agent.session() as session:
            first = asyncio.create_task(finish(session, "/job x"))
            await asyncio.to_thread(model.stalled.wait, 30)
            session.cancel()
            assert (await first).outcome == "interrupted"
            assert "working" not in {each.status for each in (await session.status()).agents}
            return await finish(session, "/job x")

    assert asyncio.run(twice()).outcome == "done"
    assert [len(model.of(step)) for step in "abc"] == [1, 2, 1]


def test_a_failed_step_is_retried_to_its_cap_and_only_what_needs_it_waits(agent, model):
    declare(agent, f"{CHAIN}  - {{id: apart, prompt: Alone.}}\n")
    model.play("b", REFUSED, REFUSED, "Two.")
    failed, again = play(agent, "/job x", "/job x")

    assert failed.outcome == "failed" and "bad request" in failed.error
    assert "- c: not reached, as it needs b." in failed.error and "apart" not in failed.error
    assert again.outcome == "done"
    assert [len(model.of(step)) for step in ("a", "b", "c", "apart")] == [1, 3, 1, 1]


def test_another_input_or_fresh_is_a_new_run(agent, model):
    declare(agent, "steps: [{id: a, prompt: Go., retries: 0}]")
    model.play("a", REFUSED, REFUSED)
    play(agent, "/job x", "/job y", "/job --fresh x")

    assert sorted(each.name for each in agent.project.glob("_workspace/job/[0-9]")) == [*"123"]
    assert (agent.project / "_workspace/job/3/a.md").exists()


def test_one_failed_item_is_named_and_the_others_are_kept(agent, model):
    declare(agent, "steps: [{id: a, for_each: [p, q, r], prompt: Go., retries: 0}]")
    model.play("a: q", REFUSED)
    failed, again = play(agent, "/job", "/job")

    assert "1 of 3 items (q)" in failed.error and again.outcome == "done"
    assert [len(model.of(f"a: {item}")) for item in "pqr"] == [1, 2, 1]


def test_a_review_stops_at_three_rounds_and_reports_what_is_open(agent, model):
    for number in (1, 2, 3):
        model.play(f"a: review {number}", f"Fault {number}.")
    steps = CHAIN.replace("First.", "First., review_until: {agent: review, prompt: Judge.}")
    assert run(agent, steps).outcome == "done"

    assert model.subjects[-4:] == ["a: revision 2", "a: review 3", "b", "c"]
    assert "Still open after the last review of a\nFault 3." in model.last.user_text
    assert "Still open after its last review:\nFault 3." in model.asked("b")


def test_a_plan_that_nobody_can_approve_stops_the_run_until_yes(agent, model):
    declare(agent, PLANNED)
    stopped = agent.run("harness", "run", "job", "x")
    assert stopped.returncode == 4 and "--yes" in stopped.stderr
    assert (agent.project / "_workspace/job/1/a.md").read_text() == "Output of a.\n"

    assert agent.run("harness", "run", "job", "--yes").returncode == 0
    assert [len(model.of(step)) for step in "abc"] == [1, 1, 1]


def test_a_rejected_plan_runs_nothing_more(agent, model):
    result = run(agent, PLANNED, respond=lambda request: Answer(request.request_id, allow=False))
    assert "you rejected its plan" in result.error and model.subjects == ["a"]


def test_the_model_can_start_one_but_cannot_approve_its_plan(agent, model):
    declare(agent, PLANNED)
    model.script(call("Harness", name="job", input="--yes x"))
    agent.turn()
    assert "needs your approval" in model.last.results[0] and model.subjects == ["a"]


def test_an_answer_that_cannot_be_read_is_asked_for_again(agent, model):
    steps = CHAIN.replace("needs: a", "for_each: a")
    model.play("a", "There are a few.")
    model.play("a: answer 1", '["p"]')
    assert run(agent, steps).outcome == "done"
    assert model.subjects == ["a", "a: answer 1", "b: p", "c"]


def test_a_route_to_nowhere_fails_after_three_answers(agent, model):
    result = run(agent, CHAIN.replace("First.", "First., route: b"))
    assert "asked 3 times in vain" in result.error and len(model.requests) == 3


def test_an_agent_cannot_reorder_the_graph_or_wait_for_ever(agent, model):
    skipping = call("TaskUpdate", taskId="3", status="completed")
    model.play("a", skipping, send("team-lead", "Which?", wait=True), "Waiting.", "I chose.")
    assert run(agent, CHAIN).outcome == "done"

    assert "harness" in model.of("a")[-1].results[0]
    assert model.subjects == [*"abc"] and "I chose." in model.asked("b")


def test_an_output_stays_text(agent, model):
    model.play("a", "{{input}} $ARGUMENTS !`ls` \\1")
    run(agent, CHAIN.replace("Second.", '"Use {{a}} for {{input}}."'), "/job @job {{a}}")
    assert "Use {{input}} $ARGUMENTS !`ls` \\1 for @job {{a}}." in model.asked("b")


def test_max_agents_holds(agent, model):
    agent.settings(maxAgents=1)
    gate = Gate()
    declare(agent, "steps: [{id: a, for_each: [p, q], prompt: Go.}]")
    model.play("a: p", gate.holding("P."))

    async def watch():
        async with agent.session() as session:
            running = asyncio.create_task(finish(session, "/job"))
            await gate.reached()
            states = [each.status for each in (await session.status()).agents]
            gate.open()
            return states, await running

    states, result = asyncio.run(watch())
    assert states.count("working") == 1 and result.outcome == "done"


def test_the_budget_stops_it_and_more_lets_it_go_on(agent, model):
    declare(agent, CHAIN)
    model.play("a", Reply("One.", input_tokens=900_000))
    flags = ("--model", "sonnet", "--budget", "1")
    assert agent.run("harness", "run", "job", *flags).returncode == 3
    assert model.subjects == ["a"]
    done = agent.run("harness", "run", "job", *flags, "--output-format", "json")
    assert json.loads(done.stdout)["outcome"] == "done" and len(model.requests) == 4


def test_a_conflict_goes_back_to_its_agent_before_the_next_step(agent, model, repository):
    steps = CHAIN.replace("First.", "First., for_each: [p, q], isolation: worktree")
    model.play("a: p", bash("echo p > app.py"), "P.")
    model.play("a: q", bash("echo q > app.py"), "Q.", bash("echo pq > app.py"), "Both.")
    model.play("b", bash("cat app.py"), "Seen.")
    assert run(agent, steps).outcome == "done"
    assert model.of("b")[-1].results[0].strip() == "pq"


def test_undo_takes_back_what_its_agents_wrote(agent, model, repository):
    declare(agent, CHAIN)
    model.play("a", call("Write", file_path="new.py", content="x = 1\n"), "Written.")
    play(agent, "/job x", "/undo")
    assert len(model.of(LEAD)) == 1 and not (repository / "new.py").exists()


@pytest.mark.parametrize("rule", ["Harness", "Agent", "Agent(general-purpose)"])
def test_deny_rules_hold(agent, model, rule):
    agent.settings(permissions={"deny": [rule]})
    assert run(agent, CHAIN).error and not model.requests


@pytest.mark.parametrize("named", ["general-purpose", "explore"])
def test_a_rule_that_asks_about_an_agent_asks_once_before_a_run(agent, model, named):
    reviewed = "steps: [{id: a, prompt: Go., review_until: {agent: Explore, prompt: Look.}}]"
    agent.settings(permissions={"ask": [f"Agent({named})"], "allow": ["Harness"]})
    asked = []
    assert "declined" in run(agent, reviewed, approve=asked.append).error
    assert [(each.tool, f"Agent({named})" in each.reason) for each in asked] == [("Harness", True)]
    assert not model.requests


def test_an_approved_run_goes_ahead_and_other_agents_rules_ask_nothing(agent, model):
    agent.settings(permissions={"ask": ["Agent(general-purpose)"]})
    assert run(agent, CHAIN, approve=lambda _request: True).outcome == "done"
    agent.settings(permissions={"ask": ["Agent(explore)"]})
    assert run(agent, CHAIN).outcome == "done"


def test_outputs_do_not_follow_a_link_out_of_the_project(agent, model, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (agent.project / "_workspace").symlink_to(outside)
    assert "goes through a link" in run(agent, CHAIN).error
    assert not model.requests and not list(outside.iterdir())


def test_one_named_as_a_built_in_command_keeps_its_long_name(agent, model):
    declare(agent, CHAIN, "cost")
    built_in, own = play(agent, "/cost", "/harness:cost")
    assert (built_in.command, own.result, model.subjects) == ("cost", "Reported.", [*"abc"])


POOL = "steps: [{id: a, for_each: [p, q, r, s], workers: 2, prompt: Go.}]"


@pytest.mark.parametrize("workers", ["1", "2"])
def test_an_item_that_keeps_failing_costs_a_pool_no_other_item(agent, model, workers):
    model.play("a: p", then=REFUSED)
    assert "1 of 4 items (p)" in run(agent, POOL.replace("2", workers)).error
    assert [len(model.of(f"a: {item}")) for item in "pqrs"] == [2, 1, 1, 1]


def test_a_pool_stays_with_the_leads_files_when_teammates_go_to_a_fleet(agent, model, repository):
    agent.settings(teammateMode="fleet")
    model.play("a: p", call("Write", file_path="p.txt", content="p\n"), "Written.")
    assert run(agent, POOL).outcome == "done"
    assert (repository / "p.txt").read_text() == "p\n"


def test_a_cancelled_pool_hands_nothing_on_and_is_no_team_of_the_lead(agent, model):
    declare(agent, POOL)
    model.play("a: p", call("TaskList"), Reply(fault="stall"))
    model.script(call("TaskCreate", subject="Mine"), "Noted.")

    async def cancelled():
        async with agent.session() as session:
            turn = asyncio.create_task(finish(session, "/job"))
            await status_when(session, lambda s: "idle" in {a.status for a in s.agents[1:]})
            await asyncio.to_thread(model.stalled.wait, 30)
            session.cancel()
            await turn
            assert (await finish(session, "Make a note.")).result == "Noted."
            assert (await session.status()).tasks[-1].team is None
            assert len(model.of("a: p")) == 2
            return await finish(session, "/job")

    assert asyncio.run(cancelled()).outcome == "done"
    assert len(model.of("a: p")[-1].results) == 1, "the worker that began it goes on"


def test_a_resumed_session_starts_no_agent_of_a_run_that_is_not_going_on(agent, model):
    declare(agent, POOL.replace("2", "1"))
    model.play("a: p", Reply(fault="stall"))
    with agent.start("harness", "run", "job") as first:
        assert model.stalled.wait(30)
        first.send_signal(signal.SIGKILL)
    assert agent.turn("Hello.", resume=True)[-1].result == "Hello."
    assert len(model.requests) == 2


@pytest.mark.parametrize("more", ["", ", for_each: [p], workers: 1"])
def test_a_mended_model_and_prompt_are_used_at_the_next_try(agent, model, more):
    model.play("a: p" if more else "a", REFUSED)
    run(agent, f"steps: [{{id: a, retries: 0, model: haiku, prompt: Go.{more}}}]")
    run(agent, f"steps: [{{id: a, retries: 0, model: opus, prompt: Mended.{more}}}]", resume=True)
    assert "opus" in model.requests[1].body["model"] and "Mended." in model.requests[1].user_text
    assert not (agent.project / "_workspace/job/2").exists()


def test_a_run_that_fresh_has_replaced_is_never_resumed(agent, model):
    declare(agent, CHAIN.replace("Second.", "Second., retries: 0"))
    model.play("b", REFUSED)
    play(agent, "/job x", "/job --fresh x", "/job x")
    assert len(model.of("a")) == 3


def test_a_step_whose_calls_nobody_can_approve_says_so(agent, model):
    declare(agent, CHAIN)
    model.play("a", call("Write", file_path="new.py", content=""), "I could not.")
    stopped = agent.run("harness", "run", "job", "--permission-mode", "default")
    assert stopped.returncode == 4 and "nobody could be asked" in stopped.stderr


def test_a_run_that_was_undone_starts_again(agent, model, repository):
    declare(agent, CHAIN.replace("Second.", "Second., retries: 0"))
    for _ in range(2):
        model.play("a", call("Write", file_path="new.py", content="x = 1\n"), "Written.")
    model.play("b", REFUSED)
    assert play(agent, "/job x", "/undo", "/job")[-1].outcome == "done"
    assert (repository / "new.py").exists() and "# The request\nx" in model.of("a")[-1].user_text


def test_in_plan_mode_it_only_reads_and_no_later_run_builds_on_that(agent, model):
    declare(agent, CHAIN.replace("Second.", "Second., retries: 0"))
    model.play("b", "Two.", REFUSED)
    finished, stopped = play(agent, "/job x", "/job x", permission_mode="plan")
    assert (finished.outcome, stopped.outcome) == ("done", "failed")
    assert "a mode that allows no changes" in model.of(LEAD)[0].user_text

    assert play(agent, "/job", resume=True)[0].outcome == "done"
    assert len(model.of("a")) == 3


def test_a_run_that_could_write_does_not_finish_in_plan_mode(agent, model):
    declare(agent, CHAIN.replace("Second.", "Second., retries: 0"))
    model.play("b", REFUSED)
    play(agent, "/job x")
    (planned,) = play(agent, "/job", resume=True, permission_mode="plan")

    assert "b: it was not allowed to change anything" in planned.error
    assert len(model.of("b")) == 2, "a refusal is not tried again"
    assert play(agent, "/job", resume=True)[0].outcome == "done" and len(model.of("a")) == 1


def test_a_glob_finds_dotfiles_and_odd_names_but_no_ignored_or_installed_file(agent, model):
    for name in (".github/ci.yml", "two\nlines.yml", "node_modules/a.yml", "made.yml"):
        agent.write(name, "")
    agent.write(".gitignore", "made.yml")
    run(agent, "steps: [{id: a, for_each: {glob: '**/*.yml'}, prompt: Go.}]")
    assert sorted(model.subjects) == ["a: .github/ci.yml", "a: two lines.yml"]


def test_one_that_is_kept_for_the_person_is_not_started_by_the_model(agent, model):
    declare(agent, CHAIN)
    agent.write(".ketch/skills/job/SKILL.md", "---\ndisable-model-invocation: true\n---\nBe brief.")
    model.script(call("Harness", name="job"))
    assert play(agent, "/job x")[0].outcome == "done"
    assert "Only the user" in model.last.results[0] and len(model.of("a")) == 1


def test_a_step_is_in_progress_with_its_items_and_a_replaced_pool_is_shut_down(agent, model):
    declare(agent, "steps: [{id: a, for_each: [p], workers: 1, retries: 0, prompt: Go.}]")
    model.play("a: p", REFUSED)

    async def statuses():
        async with agent.session() as session:
            await finish(session, "/job")
            stopped = await session.status()
            await finish(session, "/job --fresh")
            return stopped, await session.status()

    stopped, replaced = asyncio.run(statuses())
    assert {task.subject: task.status for task in stopped.tasks}["a"] == "in_progress"
    assert [each.status for each in stopped.agents] == ["idle"]
    assert {each.status for each in replaced.agents} <= {"shut down"}
