"""The rules of the books, without a model."""

import sqlite3
from contextlib import closing, suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ketch.engine.status import Receipt
from ketch.errors import ToolError
from ketch.features.teams.books import endings, hiring, messages, schema, tasks, turns
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.dispatch import dispatch
from ketch.features.teams.books.mail import Letter
from ketch.features.teams.books.records import Agent
from ketch.features.teams.books.tasks import NewTask, TaskChange, TaskEditor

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
        turns.settle(books, agent, "Report.", Receipt(outcome=action))


def commit(db, work):
    books = Books(db, "root", max_agents=2)
    with suppress(ToolError), db:
        work(books)
        dispatch(books)
        books.save()
    return Books(db, "root", max_agents=2)


def member(name):
    fields = {"parent": "root", "depth": 1, "type": "qa", "model": "m", "board": name}
    return Agent(id=name, name=name, state="idle", may_write=True, **fields)


def hire(books):
    team = hiring.create_team(books, "root", "t")
    for name in NAMES:
        hiring.add(books, member(name), team)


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


@pytest.fixture
def db():
    with closing(new_books()) as db:
        yield db


def create(db, actor="root", **fields):
    def work(books):
        TaskEditor(books, actor).create(NewTask("Task", **fields))
        tasks.release_held(books, actor, only_owned=False)

    return commit(db, work)


def send(db, sender, to, awaits_reply=False):
    letter = Letter("message", "Hi", "Hi")
    return commit(db, lambda books: messages.send_text(books, sender, to, letter, awaits_reply))


def end_turn(db, name):
    return commit(db, lambda books: act(books, "done", name, None))


def board(books):
    return [(task.status, task.owner) for task in books.board_of("root").all()]


def test_a_member_that_dies_before_it_reads_of_its_task_never_reads_of_it(db):
    books = create(db)
    assert [letter.task for letter in books.mail.waiting("a")] == [1]
    commit(db, lambda books: endings.fail(books, books.agents["a"], "broken"))
    assert books.mail.waiting("a") == []
    assert [letter.task for letter in books.mail.waiting("b")] == [1]


@pytest.mark.parametrize(
    ("sender", "to", "status"),
    [
        ("b", "a", "completed"),
        ("root", "a", "completed"),
        ("c", "a", "in_progress"),
        ("b", "*", "in_progress"),
        ("root", "*", "in_progress"),
    ],
)
def test_only_an_answer_ends_a_wait(db, sender, to, status):
    create(db, owner="a")
    send(db, "a", "b", awaits_reply=True)
    end_turn(db, "a")
    assert send(db, sender, to).agents["a"].state == "busy"
    assert board(end_turn(db, "a")) == [(status, "a")]


def test_a_peer_answers_by_ending_its_turn(db):
    create(db, owner="a")
    send(db, "a", "b", awaits_reply=True)
    end_turn(db, "a")
    books = end_turn(db, "b")
    assert [(each.sender, each.text) for each in books.mail.waiting("a")] == [("b", "Report.")]
    assert board(end_turn(db, "a")) == [("completed", "a")]


def test_a_members_own_steps_go_to_nobody_else_and_end_with_its_turn(db):
    create(db, owner="a")
    assert board(create(db, "a")) == [("in_progress", "a"), ("pending", "")]
    assert board(end_turn(db, "a")) == [("completed", "a"), ("completed", "a")]


def test_a_new_team_gets_the_to_dos_of_this_turn_and_no_earlier_ones(db):
    commit(db, lambda books: hiring.delete_team(books, books.team_named("root", "t")))
    create(db)

    def make_team(books):
        TaskEditor(books, "root").create(NewTask("Of this turn"))
        team = hiring.create_team(books, "root", "new")
        hiring.add(books, member("d"), team)
        tasks.release_held(books, "root", only_owned=False)

    assert board(commit(db, make_team)) == [("pending", ""), ("in_progress", "d")]
    assert board(end_turn(db, "d")) == [("pending", ""), ("completed", "d")]


def test_a_task_in_a_worktree_completes_with_its_owners_turn_though_the_lead_marks_it(db):
    def mark(books):
        books.agents["a"].is_isolated = True
        editor = TaskEditor(books, "root")
        editor.update(TaskChange("1", status="completed"))
        assert editor.remarks == ["It completes as a's turn ends, with its changes."]

    create(db, owner="a")
    create(db, owner="b", blocked_by=(1,))
    assert board(commit(db, mark)) == [("in_progress", "a"), ("pending", "b")]
    commit(db, lambda books: setattr(books.agents["a"], "tip", "its-work"))
    assert [letter.commits for letter in end_turn(db, "a").mail.waiting("b")] == [["its-work"]]


def test_one_that_waits_for_its_own_agents_hears_when_any_other_stops(db):
    create(db, owner="a")
    create(db, owner="b")
    books = commit(db, lambda books: setattr(books.agents["a"], "waits_for", "agents"))
    act(books, "done", "b", None)
    books.save()
    assert books.concerned == {"root", "a", "b"}
