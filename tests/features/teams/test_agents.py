"""The Agent tool."""

import asyncio
import json

import pytest
from features.teams.steps import lead
from support.cast import LEAD, Gate, Until, mail_in, speaker, status_when, together
from support.model import HttpError, Reply, call
from support.slash import finish, git
from support.turns import only

from ketch import events


def delegate(prompt, **more):
    return call("Agent", prompt=prompt, **more)


def write(name, content="new\n"):
    return call("Write", file_path=name, content=content)


def tool_names(request):
    return [tool["name"] for tool in request.body["tools"]]


def test_it_returns_the_last_message_of_a_child_that_starts_without_the_context(agent, model):
    agent.write("a.txt", "alpha\n")
    model.play("look", call("Read", file_path="a.txt"), "It says alpha.")
    seen = agent.turn(delegate("look", subagent_type="Explore"), "done", prompt="secret plan")
    assert only(seen, events.ToolFinished)[0].text == "It says alpha."
    first = model.of("look")[0]
    assert "secret plan" not in first.user_text
    assert "haiku" in first.model
    assert not {"Edit", "Agent"} & set(tool_names(first))
    inner = [each.event for each in only(seen, events.AgentEvent) if each.agent == "explore-1"]
    assert [each.tool for each in only(inner, events.ToolStarted)] == ["Read"]
    assert mail_in(model.last) == []
    assert len(only(seen, events.Result)) == 1


def test_all_in_one_reply_run_together(agent, model):
    model.play("*", then=together(12, "met"))
    results = agent.tools([delegate(f"job {n}") for n in range(12)])
    assert [each.text for each in results] == ["met"] * 12


@pytest.mark.parametrize("backend", ["in-process", "subprocess"])
def test_a_background_result_is_mail_and_the_run_waits_for_it(agent, model, backend):
    gate = Gate()
    model.script(delegate("slow", run_in_background=True), gate.opening("I wait."), "Got it.")
    model.play("slow", gate.holding("Found 42."))
    done = agent.run("--teammate-mode", backend, "go")
    assert (done.returncode, done.stdout) == (0, "Got it.\n")
    assert mail_in(model.last) == [("general-purpose-1", "result", "Found 42.")]
    assert len(model.of(LEAD)) == 3


def test_mail_wakes_an_interactive_lead_but_not_after_a_cancel(agent, model):
    first, second = Gate(), Gate()
    model.script(delegate("a", run_in_background=True), "Started.", "Woken.")
    model.script(delegate("b", run_in_background=True), Reply(fault="stall"), "Back.")
    model.play("a", first.holding("A done."))
    model.play("b", second.holding("B done."))

    async def run():
        async with agent.session(interactive=True) as session:
            started = await session.run("go")
            first.open()
            async for event in session.events(started.seq):
                if isinstance(event, events.Result):
                    assert event.result == "Woken."
                    break
            turn = asyncio.ensure_future(session.run("again"))
            await asyncio.to_thread(model.stalled.wait)
            session.cancel()
            await turn
            second.open()
            await status_when(session, lambda now: now.agents[-1].status == "complete")
            assert (await session.run("and now?")).result == "Back."
            return list(session.history())

    history = asyncio.run(run())
    assert "and now?" in model.last.user_text
    assert [each.text for each in only(history, events.MailReceived)] == ["A done.", "B done."]


def test_depth_is_at_most_two(agent, model):
    model.play("child", delegate("grandchild"), lambda request: request.results[-1])
    model.play("grandchild", delegate("too deep"), lambda request: request.results[-1])
    (result,) = agent.tools(delegate("child"))
    assert "There is no tool Agent" in result.text
    assert "TeamCreate" not in json.dumps(model.of("grandchild")[0].body["tools"])


def test_no_more_than_max_agents_work_at_once_and_waiting_parents_do_not_count(agent, model):
    working, most = set(), []

    def count(request):
        working.add(speaker(request))
        most.append(len(working))
        return call("Bash", command="true")

    def finish_up(request):
        working.discard(speaker(request))
        return "ok"

    for number in range(4):
        model.play(f"child {number}", delegate(f"leaf {number}"), "ok")
        model.play(f"leaf {number}", count, finish_up)
    results = agent.tools([delegate(f"child {n}") for n in range(4)], settings={"maxAgents": 2})
    assert [each.text for each in results] == ["ok"] * 4
    assert len(most) == 4 and max(most) <= 2


@pytest.mark.parametrize("backend", ["in-process", "subprocess"])
def test_one_budget_covers_the_tree(agent, model, backend):
    model.script(delegate("spend"))
    model.play("spend", then=Reply(calls=[call("TaskList")], input_tokens=200_000))
    arguments = ("--teammate-mode", backend, "--budget", "1", "--output-format", "json")
    done = agent.run(*arguments, "go")
    assert done.returncode == 3
    assert 1 <= json.loads(done.stdout)["total_cost_usd"] < 2
    assert len(model.of("spend")) <= 3


@pytest.mark.parametrize("backend", ["in-process", "subprocess"])
def test_approvals_go_to_the_person_under_the_agents_name(agent, model, backend):
    asked = []
    model.play("child", delegate("edit", name="deep"), "ok")
    model.play("edit", [write("yes.txt"), write("no.txt")], "ok")
    agent.tools(
        delegate("child"),
        permission_mode="default",
        settings={"teammateMode": backend},
        approve=lambda request: asked.append(request) or request.summary == "yes.txt",
    )
    assert [(each.agent, each.summary) for each in asked] == [
        ("deep", "yes.txt"),
        ("deep", "no.txt"),
    ]
    assert [path.name for path in agent.project.glob("*.txt")] == ["yes.txt"]
    audited = json.loads(agent.run("audit", "--json").stdout)
    assert {each["agent"] for each in audited if each["tool"] == "Write"} == {"deep"}


def test_where_nobody_can_answer_it_is_refused_at_once(agent, model):
    model.script(delegate("edit"), "It could not.")
    model.play("edit", write("a.txt"), "Refused.")
    done = agent.run("go")
    assert done.returncode == 4
    assert "nobody is here to approve" in model.of("edit")[-1].results[0]


@pytest.mark.parametrize(
    ("options", "refusal"),
    [
        ({"permission_mode": "plan"}, "plan mode only reads"),
        ({"permission_mode": "default"}, "nobody is here"),  # though build edits unasked
        ({"agent": "narrow"}, "the agent narrow does not allow Write"),
        ({"settings": {"permissions": {"deny": ["Edit(a.txt)"]}}}, "Edit(a.txt)"),
    ],
)
def test_a_child_has_no_more_rights_than_its_parent(agent, model, options, refusal):
    agent.write(agent.home / "agents/narrow.md", "---\ntools: Read, Task\n---\nRead.")
    model.play("edit", call("ExitPlanMode", plan="Let me."), write("a.txt"), "ok")
    agent.tools(delegate("edit", subagent_type="build"), **options)
    assert refusal in model.of("edit")[-1].results[-1]
    assert not (agent.project / "a.txt").exists()


def test_a_running_child_follows_its_parents_mode(agent, model):
    gate = Gate()
    model.script(delegate("edit"), "done")
    model.play("edit", gate.holding(call("Read", file_path="none")), write("a.txt"), "ok")

    async def run():
        async with agent.session() as session:
            turn = asyncio.ensure_future(session.run("go"))
            await gate.reached()
            session.send(events.SetMode("plan"))
            gate.open()
            await turn

    asyncio.run(run())
    assert "plan mode only reads" in model.of("edit")[-1].results[-1]


@pytest.mark.parametrize("tool", ["Agent", "SpawnTeammate", "TeamCreate"])
def test_denying_agent_denies_every_way_to_start_one(agent, tool):
    arguments = {"name": "a"} if tool == "TeamCreate" else {"name": "a", "prompt": "x"}
    (result,) = agent.tools(call(tool, **arguments), settings={"denyTools": ["Agent"]})
    assert result.text.startswith("Refused")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"subagent_type": "explorer"}, "Did you mean explore?"),
        ({"model": "nowhere/none"}, "nowhere"),
        ({"name": "no spaces"}, "letters, digits"),
        ({"name": "team-lead"}, "reserved"),
        ({"team_name": "t"}, "needs a name"),
        ({"task_ids": ["7"]}, "There is no task 7"),
    ],
)
def test_a_bad_call_says_what_to_do_and_starts_nothing(agent, model, arguments, advice):
    (result,) = agent.tools(delegate("x", **arguments))
    assert result.is_error and advice in result.text
    assert model.of(LEAD) == model.requests


def test_a_failure_is_an_error_that_releases_its_task(agent, model):
    model.play("try", HttpError(400, "no such thing"))
    model.play("again", "Fixed.")
    created = call("TaskCreate", subject="Fix it")
    steps = (delegate("try", task_ids=[1]), call("TaskList"), delegate("again", task_ids=["1"]))
    _, failed, listed, _, done = agent.tools(created, *steps, call("TaskList"))
    assert failed.is_error and "no such thing" in failed.text and "Released" in failed.text
    assert listed.text == "1. Fix it [pending]"
    assert done.text == "1. Fix it [completed; general-purpose-2]"


def test_a_cancel_stops_a_foreground_child(agent, model):
    model.script(delegate("hang"))
    model.play("hang", Reply(fault="stall"))

    async def run():
        async with agent.session() as session:
            turn = asyncio.ensure_future(session.run("go"))
            await asyncio.to_thread(model.stalled.wait)
            session.cancel()
            assert (await turn).outcome == "interrupted"
            return await status_when(session, lambda now: now.agents[0].receipt)

    (child,) = asyncio.run(run()).agents
    assert (child.status, child.receipt.outcome) == ("shut down", "interrupted")


def test_the_job_tools_take_an_agents_name(agent, model):
    model.play("quick", "Quick result.")
    model.play("hang", Reply(fault="stall"))
    results = agent.tools(
        [delegate(name, name=name, run_in_background=True) for name in ("quick", "hang")],
        call("TaskOutput", task_id="quick"),
        call("TaskStop", task_id="hang"),
    )
    assert [each.text[:20] for each in results[2:]] == [
        "[quick is complete. ",
        "[hang has shut down.",
    ]
    assert mail_in(model.of(LEAD)[-1]) == [("quick", "result", "Quick result.")]


def test_a_message_lets_a_finished_agent_go_on(agent, model):
    model.play("first", "One.", "Two.")
    more = call("SendMessage", to="helper", message="And more?")
    agent.turn(delegate("first", name="helper"), more, Until("Two.", "done"))
    assert model.of("first")[-1].every("assistant") == ["One."]


def test_undo_covers_what_a_child_changed(agent, model):
    agent.write("kept.txt", "old\n")
    model.play("edit", [write("made.txt"), call("Bash", command="echo new > kept.txt")], "ok")
    model.script(delegate("edit"), "done")

    async def run():
        async with agent.session() as session:
            await session.run("go")
            (child,) = (await session.status()).agents
            assert (await finish(session, "/undo")).error is None
            return child

    assert asyncio.run(run()).receipt.files_changed == ["kept.txt", "made.txt"]
    assert (agent.project / "kept.txt").read_text() == "old\n"
    assert not (agent.project / "made.txt").exists()


def test_an_isolated_agents_worktree_stays_only_if_it_has_work(agent, model, repository):
    model.play("nothing", "No change.")
    model.play("something", write("a.txt"), "Made a.txt.")
    _, kept = agent.tools(
        delegate("nothing", isolation="worktree"),
        delegate("something", isolation="worktree", name="maker"),
    )
    assert "MergeWork maker" in kept.text
    assert not (repository / "a.txt").exists()
    assert git(agent, "worktree", "list").count("[ketch/") == 1
    agent.tools(call("MergeWork", name="maker"), resume=True)
    assert (repository / "a.txt").read_text() == "new\n"
    assert "ketch" not in git(agent, "for-each-ref", "--format=%(refname)")
    assert "\n" not in git(agent, "worktree", "list")


def test_only_an_agent_with_a_folder_has_a_memory_and_only_its_own(agent, model):
    agent.write(agent.home / "memory/shared.md", "---\nfacts: [For the lead.]\n---\n")
    agent.write(agent.home / "agents/keeper/AGENT.md", "Keep things.")
    agent.write(agent.home / "agents/keeper/memory/own.md", "---\nfacts: [Mine.]\n---\n")
    save = call("Memory", action="save", name="learned", facts=["A fact."])
    model.play("*", then=lambda request: "ok" if request.results else save)
    agent.tools(delegate("warm", subagent_type="keeper"), delegate("cold"))
    warm, cold = model.of("warm")[-1], model.of("cold")[-1]
    assert "own" in warm.user_text and "shared" not in warm.user_text + cold.user_text
    assert "There is no tool Memory" in cold.results[0]
    assert [path.parent.parent.name for path in agent.home.rglob("learned.md")] == ["keeper"]


def test_hooks_fire_for_agents_and_tasks_but_not_the_sessions_own_again(agent, model):
    log = agent.home / "log"
    names = ("SubagentStart", "SubagentStop", "TaskCreated", "TaskCompleted", "PreToolUse")
    names += ("SessionStart", "Stop", "UserPromptSubmit")
    hook = [{"hooks": [{"command": f"cat >> {log}; echo >> {log}"}]}]
    agent.settings(hooks=dict.fromkeys(names, hook))
    model.play("work", call("Bash", command="env"), "ok")
    agent.tools(call("TaskCreate", subject="Do it"), delegate("work", task_ids=["1"], name="w"))
    fired = [json.loads(line) for line in log.read_text().splitlines()]
    assert [(each["hook_event_name"], each.get("agent_id")) for each in fired] == [
        *[(name, None) for name in ("SessionStart", "UserPromptSubmit", "PreToolUse")],
        *[("TaskCreated", None), ("PreToolUse", None)],
        *[(name, "w") for name in ("SubagentStart", "PreToolUse", "TaskCompleted", "SubagentStop")],
        ("Stop", None),
    ]
    assert fired[3]["task_id"] == "1"


def test_without_a_stored_session_agents_run_in_process(agent, model):
    model.play("a", "Done.")
    unstored = {"sessionPersist": False}
    assert agent.tools(delegate("a"), settings=unstored)[0].text == "Done."
    assert not agent.home.exists()
    (refused,) = agent.tools(delegate("a"), settings=unstored | {"teammateMode": "subprocess"})
    assert "needs sessionPersist" in refused.text


def test_deleting_a_session_deletes_its_agents(agent, model):
    model.play("private words", "Done.")
    session = agent.turn(delegate("private words"), "done")[-1].session_id
    assert len(json.loads(agent.run("session", "list", "--json").stdout)) == 1
    assert agent.run("session", "delete", session).returncode == 0
    assert b"private words" not in (agent.home / "ketch.db").read_bytes()


def test_a_run_ends_though_an_agent_failed_while_its_own_was_working(agent, model):
    def fails(_request):
        assert model.stalled.wait(30)
        return HttpError(400, "broken")

    model.play("outer", delegate("inner", run_in_background=True), fails)
    model.play("inner", Reply(fault="stall"))
    _, status = lead(agent, delegate("outer"), "Finished.")
    assert [(each.name, each.status) for each in status.agents] == [
        ("general-purpose-1", "failed"),
        ("general-purpose-2", "shut down"),
    ]
