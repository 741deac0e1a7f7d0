"""An MCP client leads ketch's agents."""

import asyncio
import json
import os

import pytest
from frontends.mcp.serving import as_lead, refusal, runs, said
from mcp_types import ElicitResult
from support.cast import LEAD, Gate, mail_in
from support.model import KEY, Reply, call
from support.neighbours import listed

from ketch.config.paths import Paths
from ketch.features.neighbours import calling, letterbox

BOTH_ERAS = pytest.mark.parametrize("mode", ["legacy", "auto"])
WRITE = call("Write", file_path="new.txt", content="made\n")


@BOTH_ERAS
@runs
async def test_handoff_reports_progress_and_gives_its_result_once(agent, model, mode):
    agent.write("notes.txt", "seven")
    gate, steps = Gate(), []
    model.play("Count.", call("Read", file_path="notes.txt"), gate.holding(f"Seven. {KEY}"))

    async def note(progress, _total, message):
        steps.append((progress, message))
        if "Read" in message:
            gate.open()

    async with as_lead(agent, mode=mode) as ketch:
        given = {"agent_profile": "explore", "message": "Count."}
        result = await ketch.call_tool("handoff", given, progress_callback=note)
        assert await said(ketch, "wait_for_mail") == "No mail. No agent is at work."
    assert result.content[0].text.startswith("Seven.")
    assert KEY not in result.content[0].text
    assert steps == [(1, "explore-1: started"), (2, "explore-1: Read notes.txt")]
    assert model.of(LEAD) == []


@runs
async def test_listing_the_tools_stores_no_session(agent):
    async with as_lead(agent) as ketch:
        tools = {tool.name: tool for tool in (await ketch.list_tools()).tools}
    assert list(tools) == [
        *("handoff", "assign", "send_message", "task_create", "task_list", "task_get"),
        *("task_update", "merge_work", "stop_agent", "wait_for_mail"),
    ]
    assert "explore" in tools["handoff"].description
    assert tools["handoff"].input_schema["required"] == ["message"]
    assert json.loads(agent.run("session", "list", "--json").stdout) == []


@runs
async def test_an_assigned_agent_asks_is_answered_and_reports(agent, model):
    gate = Gate()
    asks = call("SendMessage", to="team-lead", message="Which?", wait=True)
    model.play("Paint.", gate.holding(asks), "Asked.", lambda r: f"It is {mail_in(r)[-1][2]}.")
    async with as_lead(agent) as ketch:
        started = await said(ketch, "assign", message="Paint.", name="ann")
        assert started.endswith("To wait for it, call wait_for_mail.")
        assert await said(ketch, "wait_for_mail", timeout=0) == "No mail. ann is working."
        gate.open()
        assert '<mail from="ann">\nWhich?\n</mail>' in await said(ketch, "wait_for_mail")
        rest = await said(ketch, "send_message", to="ann", message="red")
        rest += await said(ketch, "wait_for_mail")
    assert rest.count('<mail from="ann" type="result">\nIt is red.') == 1


@runs
async def test_mail_rides_on_other_results_in_order_and_a_part_at_a_time(agent, model):
    gate = Gate()
    sends = [call("SendMessage", to="team-lead", message=letter * 30_000) for letter in "ab"]
    model.play("Talk.", gate.holding(sends), (sent := Gate()).holding("Done."))
    async with as_lead(agent) as ketch:
        await said(ketch, "assign", message="Talk.")
        gate.open()
        await sent.reached()
        first, second, third = [await said(ketch, "task_list") for _ in range(3)]
        sent.open()
    assert "aaa" in first and "bbb" not in first and "More mail is waiting" in first
    assert "bbb" in second and "aaa" not in second
    assert third == "There are no tasks."


@runs
async def test_a_member_takes_a_task_whose_work_is_merged_and_undone(agent, model, repository):
    model.play("ann", "Ready.", WRITE, "Written.")
    async with as_lead(agent) as ketch:
        await said(ketch, "assign", message="Get ready.", name="ann", team_name="crew")
        await said(ketch, "wait_for_mail")
        assert "Created task 1." in await said(ketch, "task_create", subject="Write it")
        await said(ketch, "task_update", taskId="1", description="In new.txt")
        assert "Completed task 1" in await said(ketch, "wait_for_mail")
        assert "In new.txt" in await said(ketch, "task_get", taskId="1")
        assert not (agent.project / "new.txt").exists()
        assert "Merged 1 file from ann" in await said(ketch, "merge_work", name="ann")
    assert (agent.project / "new.txt").read_text() == "made\n"
    assert list(agent.home.glob("worktrees/**/app.py")) == []
    undone = agent.run("session", "undo")
    assert not (agent.project / "new.txt").exists(), undone


@BOTH_ERAS
@runs
async def test_approvals_go_to_the_client(agent, model, mode):
    answers = [("accept", {"answer": "Allow"}), ("decline", None), ("accept", {})]
    asked = []

    async def elicit(_context, params):
        asked.append(params.message)
        action, content = answers[len(asked) - 1]
        return ElicitResult(action=action, content=content)

    writes = [call("Write", file_path=name, content="x\n") for name in "abc"]
    model.play("Write.", writes[0], writes[1], "Done.")
    model.play("Later.", writes[2], "Done later.")
    async with as_lead(agent, {}, mode=mode, elicitation_callback=elicit) as ketch:
        assert await said(ketch, "handoff", message="Write.", name="ann") == "Done."
        await said(ketch, "assign", message="Later.")
        assert "Done later." in await said(ketch, "wait_for_mail")
    assert [name for name in "abc" if (agent.project / name).exists()] == ["a"]
    assert asked[0].startswith("ann asks to use Write: a")
    assert "+x" in asked[0] and len(asked) == 3


@runs
async def test_without_elicitation_an_approval_is_refused_at_once(agent, model):
    model.play("Write.", WRITE, "Could not.")
    async with as_lead(agent, {}) as ketch:
        assert "nobody could approve" in await said(ketch, "handoff", message="Write.")
    assert not (agent.project / "new.txt").exists()


@BOTH_ERAS
@runs
async def test_a_cancelled_handoff_stops_its_agent(agent, model, mode):
    model.play("Wait.", (gate := Gate()).holding(WRITE))
    async with as_lead(agent, mode=mode) as ketch:
        waiting = asyncio.create_task(said(ketch, "handoff", message="Wait.", name="ann"))
        await gate.reached()
        waiting.cancel()
        await asyncio.wait([waiting])
        assert await said(ketch, "wait_for_mail") == "No mail. No agent is at work."
        assert "ann has shut down" in await refusal(ketch, "send_message", to="ann", message="Hi")
        gate.open()
    assert not (agent.project / "new.txt").exists()


@runs
async def test_stop_agent(agent, model):
    model.play("Wait.", (gate := Gate()).holding("Late."))
    async with as_lead(agent) as ketch:
        await said(ketch, "assign", message="Wait.", name="ann")
        await gate.reached()
        assert "ann has shut down" in await said(ketch, "stop_agent", name="ann")
        gate.open()


@runs
async def test_rules_hooks_and_the_audit_log_see_ketchs_own_names(agent):
    block = {"type": "command", "command": "echo no tasks today >&2; exit 2"}
    agent.settings(
        permissions={"deny": ["Agent(explore)"]},
        hooks={"PreToolUse": [{"matcher": "TaskCreate", "hooks": [block]}]},
    )
    async with as_lead(agent) as ketch:
        assert "Refused" in await refusal(ketch, "handoff", agent_profile="explore", message="Go")
        assert "no tasks today" in await refusal(ketch, "task_create", subject="One")
        await said(ketch, "task_list")
        await said(ketch, "wait_for_mail")
    logged = agent.run("audit", "--json").stdout
    assert all(f'"{name}"' in logged for name in ("Agent", "TaskCreate", "TaskList", "WaitForMail"))


@runs
async def test_one_budget_covers_every_agent(agent, model):
    model.play("First.", Reply("Dear.", output_tokens=100_000))
    async with as_lead(agent, {"maxBudget": 0.01}) as ketch:
        await ketch.call_tool("handoff", {"message": "First."})
        assert "$0.01 budget" in await refusal(ketch, "handoff", message="Second.")


@runs
async def test_mistakes_are_explained(agent, model):
    model.play("Idle.", "Done.")
    mistakes = [
        ("handoff", {"agent_profile": "explorer", "message": "Go"}, "explore"),
        ("handoff", {"prompt": "Go"}, "Wrong arguments for handoff: unknown argument prompt"),
        ("handoff", {"message": ""}, "length >= 1"),
        ("handoff", {"message": " \n"}, "The message is empty"),
        ("assign", {"message": "x" * 1_000_001}, "length <= 1000000"),
        ("send_message", {"to": "bob", "message": "Hi"}, "Nobody is named bob"),
        ("send_message", {"to": "ann", "message": "x" * 100_001}, "at most 100,000 characters"),
        ("merge_work", {"name": "ann"}, "has no worktree"),
        ("stop_agent", {"name": "bob"}, "Nobody is named bob"),
        ("task_get", {"taskId": "9"}, "no task 9"),
        ("wait_for_mail", {"timeout": -1}, ">= 0"),
        ("Bash", {"command": "true"}, "There is no tool Bash"),
    ]
    async with as_lead(agent) as ketch:
        await said(ketch, "handoff", message="Idle.", name="ann")
        for tool, given, expected in mistakes:
            assert expected in await refusal(ketch, tool, **given)


@runs
async def test_another_sessions_message_counts_as_read_once_a_result_has_it(agent, monkeypatch):
    monkeypatch.setattr(letterbox, "MAX_UNREAD", 1)
    paths = Paths.discover(agent.project, os.environ)
    async with as_lead(agent) as ketch:
        session = await asyncio.to_thread(listed, agent)
        for text in ("FIRST", "SECOND"):
            await asyncio.to_thread(calling.send, paths, session.id, text)
            assert text in await said(ketch, "task_list")
