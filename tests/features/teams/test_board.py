"""The task tools, as a lone agent's to-do list."""

import asyncio

import pytest
from support.model import call
from support.slash import finish


def create(subject, **more):
    return call("TaskCreate", subject=subject, **more)


def update(task_id, **more):
    return call("TaskUpdate", taskId=task_id, **more)


def texts(agent, *calls):
    return [each.text for each in agent.tools(list(calls))]


def test_a_to_do_list_goes_from_pending_to_completed_and_survives_a_resume(agent):
    assert texts(
        agent,
        create("Design", description="On paper.", activeForm="Designing"),
        create("Build"),
        update(1, addBlocks=["2"], metadata={"size": 3, "old": 1}),
        update("2", status="in_progress"),
        update("1", status="in_progress", metadata={"old": None}),
        call("TaskGet", taskId="1"),
        update("1", status="completed"),
        update("1", status="pending"),
    ) == [
        "Created task 1.",
        "Created task 2.",
        "1. Design [pending]",
        "Task 2 is blocked by task 1 (pending), which comes first.",
        "1. Design [in_progress; team-lead]",
        '1. Design [in_progress; team-lead]\nOn paper.\nBlocks: 2\nMetadata: {"size":3}',
        "1. Design [completed; team-lead]",
        "Task 1 is completed, for good. Create another.",
    ]
    listed = agent.run("-c", "/tasks").stdout
    assert listed.startswith("1. Design [completed; team-lead]\n2. Build [pending]\n")


def test_a_cycle_is_refused_with_its_path_and_changes_nothing(agent):
    chain = [create("A"), create("B", blockedBy=[1]), create("C", blockedBy=["2"])]
    bad = [update("1", addBlockedBy=["3"], subject="Changed"), update("2", addBlocks=["2"])]
    *_, long, short, listed = texts(agent, *chain, *bad, call("TaskList"))
    assert "1 -> 3 -> 2 -> 1" in long and "removeBlockedBy" in long
    assert "2 -> 2" in short
    assert listed == "1. A [pending]\n2. B [pending; after 1]\n3. C [pending; after 2]"


def test_deletion_does_not_unblock_and_names_what_is_stranded(agent):
    chain = [create("A"), create("B", blockedBy=[1]), create("C", blockedBy=[2])]
    freeing = update("2", removeBlockedBy=["1"], status="in_progress")
    steps = (update("1", status="deleted"), update("2", status="in_progress"), freeing)
    *_, deleted, refused, freed, fourth = texts(agent, *chain, *steps, create("D"))
    assert "strands task 2, 3" in deleted
    assert "blocked by task 1 (deleted)" in refused
    assert freed == "2. B [in_progress; team-lead]"
    assert fourth == "Created task 4."


@pytest.mark.parametrize(
    ("bad", "advice"),
    [
        (update("9", status="completed"), "There is no task 9. The ids are 1 to 1"),
        (update("1" * 40), "There is no task 111"),
        (update("1", owner="nobody"), "Nobody is named nobody"),
        (update("1", status="done"), "Wrong arguments"),
        (update("1", metadata={"a": "x" * 30_000}), "metadata is over"),
        (create("  "), "needs a subject"),
        (create("B", blockedBy=["5"]), "There is no task 5"),
    ],
)
def test_a_bad_call_changes_nothing(agent, bad, advice):
    _, refusal, listed = texts(agent, create("A"), bad, call("TaskList"))
    assert advice in refusal
    assert listed == "1. A [pending]"


def test_open_tasks_and_the_team_outlast_a_summary(agent, model):
    team = call("TeamCreate", name="core", members=[{"name": "idle", "subagent_type": "qa"}])
    mine = [create("Old"), update("1", status="completed"), create("Mine", description="In full.")]
    model.script([team, *mine, update("2", status="in_progress")], "x" * 9000, "Short.", "ok")

    async def run():
        async with agent.session(interactive=True, settings={"compactKeepN": 0}) as session:
            for line in ("go", "/compact", "next"):
                assert (await finish(session, line)).error is None

    asyncio.run(run())
    assert model.last.results == []
    assert "Team core: idle (qa)" in model.last.user_text
    assert "Open tasks:\n2. Mine [in_progress; team-lead]\nIn full." in model.last.user_text
