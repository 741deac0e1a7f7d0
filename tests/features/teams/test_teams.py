"""Teams, their members and their tasks."""

import asyncio
import json
import re

import pytest
from features.teams.steps import (
    bash,
    lead,
    send,
    spawn,
    task,
    team,
)
from support.cast import LEAD, Gate, Until, mail_in, status_when, task_in, together
from support.model import HttpError, Reply, call
from support.slash import answering, finish, play
from support.turns import only

from ketch import events

pytestmark = pytest.mark.usefixtures("outside_git", "waiting_lead")

LEAD_TOOLS = {"TeamCreate", "SpawnTeammate", "TeamDelete", "SaveTeamTemplate", "InstantiateTeam"}
MEMBER_TOOLS = {"TaskCreate", "TaskList", "TaskGet", "TaskUpdate", "SendMessage"}


def listed_tools(request):
    return {tool["name"] for tool in request.body["tools"]}


def test_idle_members_are_handed_ready_tasks_and_ending_a_turn_completes_one(agent, model):
    model.play("a", together_step := together(2, "Did one."), then="Did more.")
    model.play("b", together_step, then="Did more.")
    steps = [team("a", "b"), task("First", description="Like so."), task("Second"), task("Last")]
    _, status = lead(agent, steps, call("TaskUpdate", taskId="3", addBlockedBy=["1", "2"]))
    assert [each.status for each in status.tasks] == ["completed"] * 3
    assert [each.status for each in status.agents if each.status != "complete"] in ([], ["idle"])
    assert mail_in(model.of("a")[0]) == [
        ("team-lead", "task_assignment", "Task 1 is yours: First\nLike so.")
    ]
    last = next(each for each in model.requests if "Task 3 is yours" in each.user_text)
    assert "builds on these completed tasks: 1 (First); 2 (Second)" in last.user_text
    reports = [text for _, _, text in mail_in(model.last, "task_completed")]
    assert reports[-1] == "Completed task 3: Last\nDid more." and len(reports) == 3
    assert "no open tasks" in mail_in(model.last, "idle_notification")[-1][2]


def test_a_task_with_an_owner_waits_for_that_member_and_readers_take_no_others(agent, model):
    members = [{"name": "reader", "subagent_type": "code-investigator"}, {"name": "writer"}]
    model.play("*", then="Done.")
    steps = [call("TeamCreate", name="t", members=members), task("One"), task("Two")]
    _, status = lead(agent, [*steps, task("Check", owner="reader@t", blockedBy=[2])])
    assert [each.owner for each in status.tasks] == ["writer", "writer", "reader"]


def test_of_two_claims_one_wins(agent, model):
    claim = together(2, call("TaskUpdate", taskId="1", status="in_progress"))
    gate = Gate()
    model.play("a", claim, both_claimed := together(2, gate.opening("ok")))
    model.play("b", claim, both_claimed)
    lead(agent, [team(), task("Prize"), spawn("a"), spawn("b")], gate.holding("Waiting."))
    results = sorted(model.of(name)[-1].results[0] for name in "ab")
    winner = re.fullmatch(r"1. Prize \[in_progress; (.)\]", results[0])[1]
    assert results[1].startswith(f"Task 1 is in_progress and {winner}'s. Take another")


def test_a_failed_members_task_goes_to_another_and_a_message_starts_it_again(agent, model):
    model.play("a", HttpError(400, "broken"), "I am back.")
    model.play("b", "Done instead.")
    again = Until("Done instead.", send("a", "Try again."))
    _, status = lead(agent, [team("a", "b"), task("Job")], again)
    assert status.tasks[0].owner == "b"
    (failure,) = mail_in(model.last, "failure")
    assert "broken" in failure[2] and "Released to the board: task 1" in failure[2]
    assert "task 1 is no longer yours" in model.of("a")[-1].user_text


def test_a_task_that_is_given_back_is_not_handed_to_that_member_again(agent, model):
    model.play("a", call("TaskUpdate", taskId="1", status="pending"), "Too hard.")
    seen = agent.turn([team("a"), task("Job")])
    assert len(model.of("a")) == 2
    assert "about to end. Open tasks: 1." in model.last.user_text
    assert only(seen, events.Notice)[-1].text == "The team is not done. Open tasks: 1."


@pytest.mark.parametrize(
    ("bad", "advice"),
    [
        (send("alise", "Hi"), "Did you mean alice? There are: team-lead, alice."),
        (send("alice", " "), "The message is empty."),
        (send("alice", "x" * 100_001), "at most 100,000 characters"),
        (send("team-lead", "Hi"), "You are team-lead. Others: alice."),
        (send("alice", {"type": "task_completed"}), "ketch itself sends the other kinds"),
        (send("alice", {"type": "plan_approval_response", "approve": True}), "no open plan"),
        (team(name="T"), "You lead a team t already"),
        (team("x", "X", name="other"), "The name x is taken"),
        (spawn("b", team_name="other"), "You lead no team other, only t."),
        (call("TeamCreate", name="../up"), "cannot name a team"),
        (call("InstantiateTeam", name="backend"), "backend-team"),
        (call("MergeWork", name="alice"), "has no worktree"),
        (spawn("b", isolation="worktree"), "needs a git repository"),
    ],
)
def test_a_bad_call_says_what_to_do(agent, bad, advice):
    results, status = lead(agent, [team("alice"), bad])
    assert advice in results[1]
    assert [each.id for each in status.agents] == ["alice@t"]


def test_a_member_that_has_begun_keeps_its_name(agent, model):
    model.play("a", "ok")
    results, _ = lead(agent, [spawn("a"), call("Agent", prompt="x", name="a", team_name="team")])
    assert results[1].startswith("The name a is taken: a@team is ")


def test_a_session_leads_several_teams_and_a_member_one_of_its_own(agent, model):
    model.play("qa", then="Done.")
    model.play("boss", [team("helper", name="inner"), task("Detail")], then="Waiting.")
    model.play("helper", team("deeper"), "Done.")
    teams = [team("qa", name="one"), task("For one"), team("qa", name="two"), task("For two")]
    results, status = lead(agent, [*teams, send("qa", "Hi")], Until("For two\nDone", spawn("boss")))
    assert results[4] == "Several are named qa. Write one of qa@one, qa@two."
    assert [(each.subject, each.owner, each.status) for each in status.tasks] == [
        ("For one", "qa@one", "completed"),
        ("For two", "qa@two", "completed"),
        ("Detail", "helper", "completed"),
    ]
    assert [(each.id, each.depth) for each in status.agents][-2:] == [
        ("boss@two", 1),
        ("helper@inner", 2),
    ]
    assert "There is no tool TeamCreate" in model.of("helper")[-1].results[0]
    assert status.agents[-2].cost_usd > status.agents[-1].cost_usd > 0


@pytest.mark.parametrize("backend", ["in-process", "subprocess"])
def test_team_delete_cancels_members_and_keeps_what_they_shared(agent, model, backend):
    def share(request):
        folder = re.search(r"Shared folder: (\S+)", request.user_text)[1]
        return call("Bash", command=f"env > {folder}/env.txt && cat {folder}/env.txt")

    def once_stalled(_request):
        assert model.stalled.wait(30)
        assert len(list(agent.home.glob("scratch/*/*/env.txt"))) == 1
        return call("TeamDelete")

    model.play("a", share, Reply(fault="stall"))
    steps = ([team("a"), task("Job", owner="a")], once_stalled)
    results, status = lead(
        agent, *steps, permission_mode="auto", settings={"teammateMode": backend}
    )
    (shared,) = agent.home.glob("scratch/*/*")
    assert results[-1].startswith("The team t is deleted.") and str(shared) in results[-1]
    assert (status.agents, status.tasks[0].status) == ([], "pending")
    assert [path for path in agent.home.glob("run/*") if not path.is_dir()] == []
    variables = set(model.of("a")[-1].results[0].splitlines())
    assert variables >= {"KETCH_TEAM_NAME=t", "KETCH_AGENT_ID=a@t", "KETCH_AGENT_NAME=a"}
    assert variables >= {"KETCH_AGENT_TYPE=general-purpose", "KETCH_PLAN_MODE_REQUIRED=false"}


def test_a_saved_roster_can_be_instantiated(agent, model):
    members = [{"name": "a", "subagent_type": "qa", "model": "haiku"}, {"name": "b"}]
    steps = [call("TeamCreate", name="t", members=members), call("SaveTeamTemplate", name="pair")]
    lead(agent, steps)
    assert json.loads((agent.home / "team-templates/pair.json").read_text())["members"] == [
        {"name": "a", "subagent_type": "qa", "model": "haiku"},
        {"name": "b", "subagent_type": "general-purpose"},
    ]
    _, status = lead(agent, call("InstantiateTeam", name="pair"))
    assert [(each.id, "haiku" in each.model) for each in status.agents] == [
        ("a@pair", True),
        ("b@pair", False),
    ]


def test_a_lead_and_its_members_have_the_tools_from_their_first_request(agent, model):
    model.script(spawn("junior", "Do it."))
    model.play("junior", "Done.")
    assert agent.run("--team", "backend-team", "go").returncode == 0
    assert listed_tools(model.of(LEAD)[0]) >= LEAD_TOOLS | MEMBER_TOOLS | {"MergeWork"}
    assert "junior (backend-jr)" in model.of(LEAD)[0].user_text
    assert listed_tools(model.of("junior")[0]) >= MEMBER_TOOLS
    assert "haiku" in model.of("junior")[0].model
    before = model.last
    assert agent.run("-c", "more").returncode == 0
    assert model.last.blocks[: len(before.blocks)] == before.blocks


def test_the_team_command_picks_a_template_and_starts_a_new_prefix(agent, model):
    asked = []
    _, picked, _, status = play(
        agent, "hi", "/team", "go", "/team status", respond=answering("efficient-team", asked)
    )
    assert "backend-team" in asked[0].options
    assert picked.text.startswith("This session leads efficient-team")
    assert [bool(listed_tools(each) & LEAD_TOOLS) for each in model.requests] == [False, True]
    assert re.search(r"qa@efficient-team +qa +idle", status.text)


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ('{"members": [', "line 1"),
        (
            {"members": [{"name": "a", "subagent_type": "quality"}]},
            "The member a: There is no agent",
        ),
    ],
)
def test_a_broken_template_is_refused_before_anything_is_stored(agent, content, advice):
    agent.write(agent.home / "team-templates/mine.json", content)
    done = agent.run("--team", "mine", "go")
    assert done.returncode == 2 and advice in done.stderr
    assert json.loads(agent.run("session", "list", "--json").stdout) == []


def test_the_person_can_message_and_stop_a_member(agent, model):
    model.script([team("a"), task("Job")])
    model.play("a", Reply(fault="stall"), "At your service.", "Job done.")

    async def run():
        async with agent.session(interactive=True) as session:
            await session.run("go")
            await asyncio.to_thread(model.stalled.wait)
            assert (await session.status()).agents[0].detail == "Job"
            await finish(session, "/team stop a")
            assert (await session.status()).tasks[0].owner is None
            await finish(session, "/team message a Carry on.")
            status = await status_when(session, lambda now: now.agents[0].status == "complete")
            return await session.history_of(status.agents[0].session_id)

    history = asyncio.run(run())
    assert ("user", "message", "Carry on.") in mail_in(model.of("a")[1])
    assert task_in(model.of("a")[2]) == "1" and len(model.of("a")) == 3
    assert [each.text for each in only(history, events.TextDelta)] == [
        "At your service.",
        "Job done.",
    ]


def test_a_member_that_was_refused_keeps_its_task_until_it_has_the_right(agent, model):
    write = call("Write", file_path="api.py", content="api\n")
    model.play("a", write, "I was not let.")
    tasks = [task("API", owner="a"), task("Client", owner="a", blockedBy=[1])]
    seen = agent.turn([team("a"), *tasks], permission_mode="default")
    assert seen[-1].outcome == "needs_approval"
    assert only(seen, events.Notice)[-1].text == "The team is not done. Open tasks: 1, 2."
    (failure,) = mail_in(model.last, "failure")
    assert failure[2].startswith("It was not allowed to change anything, so task 1 stays open.")
    model.play("a", write, then="Done.")
    _, status = lead(agent, resume=True)
    assert [(each.status, each.owner) for each in status.tasks] == [("completed", "a")] * 2


def test_in_plan_mode_only_readers_are_handed_tasks(agent, model):
    members = [{"name": "writer"}, {"name": "reader", "subagent_type": "explore"}]
    model.play("reader", "Seen.")
    tasks = [task("Build", owner="writer"), task("Anyone's"), task("Look", owner="reader")]
    steps = [call("TeamCreate", name="t", members=members), *tasks]
    _, status = lead(agent, steps, permission_mode="plan")
    assert [each.status for each in status.tasks] == ["pending", "pending", "completed"]


def test_a_denied_type_of_agent_cannot_be_a_member(agent):
    agent.settings(permissions={"deny": ["Agent(backend-mid)"]})
    made = call("TeamCreate", name="t", members=[{"name": "a", "subagent_type": "backend-mid"}])
    results, status = lead(agent, [made, call("InstantiateTeam", name="backend-team")])
    assert ["Agent(backend-mid) in permissions.deny" in each for each in results] == [True, True]
    assert status.agents == []


def test_a_rule_that_asks_about_an_agent_asks_before_a_team_hires_one(agent):
    agent.settings(permissions={"ask": ["Agent(backend-mid)"]})
    made = call("TeamCreate", name="t", members=[{"name": "a", "subagent_type": "backend-mid"}])
    asked = []
    calls = [made, call("InstantiateTeam", name="backend-team"), team("b")]
    _, status = lead(
        agent, calls, permission_mode="default", approve=lambda r: asked.append(r.tool)
    )
    assert asked == ["TeamCreate", "InstantiateTeam"]
    assert [each.name for each in status.agents] == ["b"]


def test_a_subagent_and_a_member_speak_the_openai_dialect(agent, model, monkeypatch):
    monkeypatch.setenv("KETCH_MODEL", "gpt-4.1")
    model.play("look", bash("echo seen"), "It says seen.")
    model.play("a", bash("echo built"), "Built.")
    results, _ = lead(agent, call("Agent", prompt="look"), [team("a"), task("Build")])
    assert results[0] == "It says seen."
    assert model.of("a")[-1].results == ["built"]
    assert mail_in(model.last, "task_completed") == [
        ("a", "task_completed", "Completed task 1: Build\nBuilt.")
    ]
    assert {each.dialect for each in model.requests} == {"openai"}


def test_always_reaches_a_sibling_that_is_already_running(agent, model):
    making, gate = call("Bash", command="touch made"), Gate()
    model.play("a", gate.once_reached(making), gate.opening("Done."))
    model.play("b", call("Bash", command="ls"), gate.holding(making), "Done.")
    asked = []

    def respond(request):
        asked.append(request.agent)
        return events.Answer(request.request_id, allow=True, always=True)

    lead(agent, [spawn("a"), spawn("b")], permission_mode="default", respond=respond)
    assert asked == ["a@team"]
    assert "Refused" not in model.of("b")[-1].results[-1]
