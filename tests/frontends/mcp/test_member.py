"""--member. The test plays the vendor's program, while the scripted model holds the turn open."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from frontends.mcp.serving import as_lead, as_member, refusal, runs, said
from support.cast import LEAD, Gate, mail_in, status_when
from support.model import KEY, call

from ketch.features.talkback import feature
from ketch.features.talkback.door import Door


@pytest.fixture(autouse=True)
def ids(monkeypatch):
    """Of the agents, by name. Each opens its socket, as if another program ran it."""
    found = {}

    async def start(runtime):
        worker = runtime.launch.worker
        found[worker.name if worker else LEAD] = runtime.conversation.id
        await Door(runtime).open()

    monkeypatch.setattr(feature, "start", start)
    return found


@pytest.fixture
def with_ann(agent, model, ids):
    @asynccontextmanager
    async def opened(flags=None, **assigned):
        gate = Gate()
        model.play("ann", gate.holding("First."), then="Again.")
        async with as_lead(agent, flags) as lead:
            await said(lead, "assign", message="Work.", name="ann", team_name="crew", **assigned)
            await gate.reached()
            try:
                async with as_member(agent, ids["ann"]) as ann:
                    yield lead, ann, gate
            finally:
                gate.open()

    return opened


async def hear(lead, text):
    while text not in (mail := await said(lead, "wait_for_mail")):
        assert "No mail." not in mail


@runs
async def test_a_member_mails_and_keeps_the_board_under_its_own_name(model, with_ann):
    async with with_ann() as (lead, ann, gate):
        assert "wait_for_mail" not in [tool.name for tool in (await ann.list_tools()).tools]
        await said(lead, "send_message", to="ann", message="For your worker")
        await said(lead, "task_create", subject="The lead's")
        await said(lead, "task_update", taskId="1", status="in_progress")
        assert "team-lead's" in await refusal(ann, "task_update", taskId="1", status="completed")
        assert await said(ann, "send_message", to="team-lead", message="Hello") == "Sent."
        assert '<mail from="ann">\nHello' in await said(lead, "wait_for_mail")
        gate.open()
        await hear(lead, "Again.")
    assert mail_in(model.of("ann")[-1]) == [("team-lead", "message", "For your worker")]


@runs
async def test_a_secret_in_its_mail_is_not_stored(agent, with_ann):
    async with with_ann() as (lead, ann, _):
        await said(ann, "send_message", to="team-lead", message=f"It is {KEY}")
        await hear(lead, "It is [secret:")
    assert not [each for each in agent.home.glob("ketch.db*") if KEY.encode() in each.read_bytes()]


@runs
async def test_a_task_for_another_is_handed_out_at_once(model, with_ann):
    model.play("bob", "Ready.", "Did it.")
    async with with_ann() as (lead, ann, _):
        await said(lead, "assign", message="Get ready.", name="bob", team_name="crew")
        await said(lead, "wait_for_mail")
        await said(ann, "task_create", subject="Help", owner="bob")
        await hear(lead, "Completed task 1: Help")


@runs
async def test_its_own_agents_have_no_more_rights_and_go_no_deeper(agent, model, ids, with_ann):
    inner = Gate()
    write = call("Write", file_path="new.txt", content="x")
    model.play("Inner.", write, inner.holding("Refused."))
    async with with_ann(mode="plan") as (lead, ann, gate):
        handoff = asyncio.create_task(said(ann, "handoff", message="Inner.", name="cy"))
        await inner.reached()
        async with as_member(agent, ids["cy"]) as cy:
            assert "handoff" not in [tool.name for tool in (await cy.list_tools()).tools]
            assert "nest only two deep" in await refusal(cy, "assign", message="Deeper.")
            inner.open()
            assert await handoff == "Refused."
            assert "is no running agent" in await refusal(cy, "task_list")
        await said(lead, "send_message", to="ann", message="More")
        gate.open()
        await hear(lead, "Again.")
    assert "plan mode" in model.of("Inner.")[-1].raw_body.decode()
    assert not list(agent.project.parent.rglob("new.txt"))
    assert [text for _, _, text in mail_in(model.of("ann")[-1])] == ["More"]


@runs
async def test_a_top_level_session_hands_off_and_a_cancel_stops_the_agent(agent, model, ids):
    model.play("Quick.", "Done.")
    model.play("Slow.", (gate := Gate()).holding("Late."))
    async with agent.session() as session, as_member(agent, ids[LEAD]) as program:
        assert await said(program, "handoff", message="Quick.") == "Done."
        waiting = asyncio.create_task(said(program, "handoff", message="Slow."))
        await gate.reached()
        waiting.cancel()
        await status_when(session, lambda status: status.agents[-1].status == "shut down")
        gate.open()
    assert not list(agent.home.glob("run/*.mcp"))
