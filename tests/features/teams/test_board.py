"""The task tools, as a lone agent's to-do list, and the rules of the books under any actions."""

import asyncio
import sqlite3
from contextlib import closing, suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.model import call
from support.slash import finish

from ketch.engine.status import Receipt
from ketch.errors import ToolError
from ketch.features.teams.books import endings, hiring, messages, schema, tasks
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.dispatch import dispatch
from ketch.features.teams.books.mail import Letter
from ketch.features.teams.books.records import Agent
from ketch.features.teams.books.tasks import NewTask, TaskChange, TaskEditor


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


NAMES = ["a", "b", "c"]
NUMBERS = st.integers(1, 6).map(str)
ACTORS = st.sampled_from(["root", *NAMES])
ACTIONS = st.one_of(
    st.tuples(st.just("create"), ACTORS, st.lists(NUMBERS, max_size=2)),
    st.tuples(st.just("block"), ACTORS, st.tuples(NUMBERS, NUMBERS)),
    st.tuples(st.just("assign"), ACTORS, st.tuples(NUMBERS, st.sampled_from(["", *NAMES]))),
    st.tuples(
        st.just("move"),
        ACTORS,
        st.tuples(NUMBERS, st.sampled_from(["pending", "in_progress", "completed", "deleted"])),
    ),
    st.tuples(st.sampled_from(["done", "done", "failed", "died", "stop"]), ACTORS, st.none()),
    st.tuples(st.just("mail"), ACTORS, st.sampled_from([*NAMES, "*"])),
)


def act(books, action, actor, value):
    agent, editor = books.agents.get(actor), TaskEditor(books, actor)
    if agent is not None and agent.state != "busy" and action != "stop":
        return
    books.mail.mark_delivered(actor, 10**9)
    if action == "create":
        editor.create(NewTask("Task", blocked_by=tuple(value)))
        tasks.release_held(books, actor, only_owned=False)
    elif action in ("block", "assign", "move"):
        field = {"block": "add_blocked_by", "assign": "owner", "move": "status"}[action]
        editor.update(TaskChange(value[0], **{field: value[1:] if action == "block" else value[1]}))
    elif action == "mail":
        messages.send_text(books, actor, value, Letter("message", "Hi", "Hi"), False)
    elif agent is not None and action == "died":
        endings.after_death(books, agent, "killed")
    elif agent is not None and action == "stop":
        endings.shut_down(books, agent)
    elif agent is not None:
        endings.settle(books, agent, "Report.", Receipt(outcome=action))


def commit(db, work):
    books = Books(db, "root", max_agents=2)
    with suppress(ToolError), db:
        work(books)
        dispatch(books)
        books.save()
    return Books(db, "root", max_agents=2)


def hire(books):
    team = hiring.create_team(books, "root", "t")
    for name in NAMES:
        fields = {"parent": "root", "depth": 1, "type": "qa", "model": "m", "board": name}
        hiring.add(books, Agent(id=name, name=name, state="idle", may_write=True, **fields), team)


def new_books():
    db = sqlite3.connect(":memory:")
    for statement in (each for migration in schema.MIGRATIONS for each in migration):
        db.execute(statement)
    commit(db, hire)
    return db


@settings(max_examples=80)
@given(st.lists(ACTIONS, min_size=10, max_size=40))
def test_the_books_keep_their_promises_whatever_anyone_does(actions):
    db = new_books()
    completed = set()
    for action in actions:
        books = commit(db, lambda books, action=action: act(books, *action))
        board, busy = books.board_of("root"), [a for a in books.agents if a.state == "busy"]
        assert len(busy) <= 2
        for task in board.all():
            assert task.number not in board.waiting_for(task)
            assert task.status == "completed" or task.number not in completed
            completed |= {task.number} if task.status == "completed" else set()
            if task.status == "in_progress":
                assert task.owner in ("root", *(agent.id for agent in busy))
                assert all(each.status == "completed" for each in board.blockers(task))
        for agent in books.agents:
            if agent.state in ("idle", "complete") and len(busy) < 2:
                ready = [*board.ready(agent.id), *board.ready("")]
                offered = [task for task in ready if task.owner or task.team]
                assert all(not task.owner and agent.id in task.declined_by for task in offered)
                assert not books.mail.would_wake(agent.id)
    db.close()


def test_a_member_that_dies_before_it_reads_of_its_task_never_reads_of_it():
    with closing(new_books()) as db:
        books = commit(db, lambda books: act(books, "create", "root", []))
        assert [letter.task for letter in books.mail.waiting("a")] == [1]
        commit(db, lambda books: endings.fail(books, books.agents["a"], "broken"))
        assert books.mail.waiting("a") == []
        assert [letter.task for letter in books.mail.waiting("b")] == [1]
