import asyncio
import os
import shutil

import pytest
from support.model import HttpError, call
from support.slash import answering, finish, git, play

from ketch.events import Answer

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


@pytest.fixture(autouse=True)
def identity(agent):
    git(agent, "config", "user.name", "A")
    git(agent, "config", "user.email", "a@example.com")


@pytest.fixture
def changed(agent):
    """One commit, then a changed file and a new one."""
    agent.write("a.txt", "one\n")
    git(agent, "add", ".")
    git(agent, "commit", "-qm", "Begin")
    agent.write("a.txt", "two\n")
    agent.write("b.txt", "new\n")


def hook(agent, name, script):
    agent.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)


def state(agent):
    return git(agent, "log", "--format=%s").split("\n"), git(agent, "status", "--short")


UNTOUCHED = (["Begin"], " M a.txt\n?? b.txt")


@pytest.mark.parametrize(
    ("answer", "after"),
    [
        ("Commit", (["Change a", "Begin"], "")),
        ("My own words", (["My own words", "Begin"], "")),
        ("Cancel", UNTOUCHED),
        (None, UNTOUCHED),
    ],
)
def test_commit_shows_its_message_first(agent, model, changed, answer, after):
    model.script("```\nChange a\n```")
    asked = []

    (done,) = play(agent, "/commit be brief", respond=answering(answer, asked))

    assert done.error is None
    assert asked[0].detail.startswith("Change a\n")
    assert "b.txt" in asked[0].detail
    assert all(part in model.last.user_text for part in ("be brief", "Begin", "+two", "+new"))
    assert state(agent) == after


def test_commit_takes_only_what_is_staged(agent, model, changed):
    git(agent, "add", "b.txt")
    model.script("Add b")

    play(agent, "/commit --yes")

    assert "a.txt" not in model.last.user_text
    assert state(agent) == (["Add b", "Begin"], " M a.txt")


def test_commit_leaves_out_what_changed_after_it_was_shown(agent, model, changed):
    def respond(request):
        agent.write("late.txt", "x")
        return Answer(request.request_id, allow=True, text="Commit")

    model.script("Change a")

    play(agent, "/commit", respond=respond)

    assert state(agent) == (["Change a", "Begin"], "?? late.txt")


def test_the_first_commit_from_the_command_line_needs_yes(agent, model):
    agent.write("a.txt", "one\n")
    model.script("Begin", "Begin")

    shown = agent.run("-p", "/commit --yesterday")
    assert "Not committed" in shown.stdout
    assert git(agent, "status", "--short") == "?? a.txt"

    assert agent.run("-p", "/commit --yes").returncode == 0
    assert state(agent) == (["Begin"], "")


def test_a_hook_that_refuses_is_quoted_and_nothing_is_left_staged(agent, model, changed):
    hook(agent, "pre-commit", "echo bad: $(git diff --cached --name-only); exit 1")
    model.script("Change a")

    (done,) = play(agent, "/commit --yes")

    assert "bad: a.txt b.txt" in done.error
    assert state(agent) == UNTOUCHED


@pytest.mark.parametrize(
    ("name", "after"), [("pre-commit", UNTOUCHED), ("post-commit", (["Change a", "Begin"], ""))]
)
def test_a_cancel_during_a_hook_leaves_git_in_order(agent, model, changed, tmp_path, name, after):
    os.mkfifo(started := tmp_path / "started")
    hook(agent, name, f"echo > {started}; exec tail -f /dev/null")
    model.script("Change a")

    async def run():
        async with agent.session() as session:
            command = asyncio.create_task(finish(session, "/commit --yes"))
            await asyncio.to_thread(started.read_text)
            session.cancel()
            return await command

    assert asyncio.run(run()).error == "Interrupted."
    assert state(agent) == after
    assert not list(agent.project.glob(".git/*.lock"))


def test_commit_sends_no_denied_file_and_no_secret(agent, model, changed):
    body = "MIIEowIBAAKCAQEAu1SU1LfVLPHCozMxH2Mo4lgOEePzNm0tRgeLezV6ffAt0gun"
    key = f"-----BEGIN RSA PRIVATE KEY-----\n{body}\n{body}\n-----END RSA PRIVATE KEY-----"
    agent.write("private/plan [1].txt", "the hidden words")
    agent.write("config.py", f'token = "{TOKEN}"\nDB_PASSWORD=hunter2hunter2x9\n{key}\n')
    agent.write("z.txt", "filler\n" * 20_000)
    model.script("Change a")

    play(agent, "/commit", settings={"denyPaths": ["private/**"]})

    sent = model.last.user_text
    assert "config.py" in sent
    assert len(sent) < 70_000
    assert [
        each for each in ("hidden words", "plan [", TOKEN, "hunter2", body) if each in sent
    ] == []


@pytest.mark.parametrize(("step", "error"), [(" ", "no message"), (HttpError(400), "scripted")])
def test_without_a_message_nothing_is_committed(agent, model, changed, step, error):
    model.script(step)

    (done,) = play(agent, "/commit --yes")

    assert error in done.error
    assert state(agent) == UNTOUCHED


def test_commit_needs_changes_and_a_repository(agent):
    assert play(agent, "/commit")[0].error == "There is nothing to commit."
    shutil.rmtree(agent.project / ".git")

    commit, staged, plain, status = play(agent, "/commit", "/diff --cached", "/diff", "/status")

    assert "not a git repository" in commit.error
    assert "not a git repository" in staged.error
    assert (plain.text, status.error) == ("No changes.", None)


def test_diff_and_status_show_what_is_uncommitted(agent, changed):
    git(agent, "switch", "-qc", "topic")
    lines = ("/diff", "/diff --cached", "/diff 'open", "/diff no-such", "/status")

    whole, staged, unreadable, unknown, status = play(agent, *lines)

    assert whole.format == "diff"
    assert whole.text.endswith("-one\n+two\nUntracked: b.txt")
    assert staged.text == "No changes."
    assert unreadable.is_usage_error
    assert "no-such" in unknown.error
    assert "## topic\n M a.txt" in status.text


def test_diff_before_the_first_commit_shows_files_as_they_are(agent):
    agent.write("a.txt", "staged\n")
    git(agent, "add", ".")
    agent.write("a.txt", "edited\n")

    assert play(agent, "/diff")[0].text.endswith("+edited")


def writes(name):
    return call("Write", file_path=name, content=f"{name}\n"), f"Wrote {name}."


def files(agent):
    return sorted(path.name for path in agent.project.glob("[!.]*"))


def test_diff_shows_one_turn_or_the_whole_session(agent, model):
    model.script(*writes("a"), *writes("b"))

    *_, second, both, beyond = play(
        agent, "1", "2", "/diff turn 2", "/diff session", "/diff turn 3"
    )

    assert ("+a" in second.text, "+b" in second.text) == (False, True)
    assert ("+a" in both.text, "+b" in both.text) == (True, True)
    assert "no turn 3" in beyond.error


def test_a_live_session_goes_on_after_an_undo(agent, model, dialect):
    model.script(*writes("a"), *writes("b"), *writes("c"))

    _, _, undone, result = play(agent, "first", "second", "/undo", "third")

    assert (undone.draft, undone.history_changed) == ("second", True)
    assert result.outcome == "done"
    assert files(agent) == ["a", "c"]
    assert "first" in model.last.user_text
    assert "second" not in model.last.user_text


def test_undo_asks_first_and_takes_no_count(agent, model):
    model.script(*writes("a"))
    asked = []

    early, _, counted, declined = play(
        agent, "/undo", "first", "/undo 3", "/undo", respond=answering("Cancel", asked)
    )

    assert early.error == "There is nothing to undo."
    assert counted.error == "/undo takes no arguments."
    assert "delete  a" in asked[0].detail
    assert (declined.history_changed, files(agent)) == (False, ["a"])


def test_rewind_and_redo_from_the_command_line(agent, model):
    model.script(*writes("a"), *writes("b"))
    play(agent, "first", "second")

    assert agent.run("-c", "-p", "/rewind 1").returncode == 0
    assert files(agent) == []
    play(agent, "/redo", resume=True)
    assert files(agent) == ["a", "b"]


def test_rewind_takes_back_files_or_the_chat_alone(agent, model):
    model.script(*writes("a"), *writes("b"))
    lines = ("first", "second", "/rewind", "/rewind x", "/rewind 2 --files", "/rewind 1 --chat")

    *_, bare, wrong, only_files, only_chat = play(agent, *lines)

    assert (bare.is_usage_error, wrong.is_usage_error) == (True, True)
    assert (only_files.draft, only_chat.draft) == (None, "first")
    assert files(agent) == ["a"]


def test_rewind_offers_the_turns_latest_first(agent, model):
    model.script("1", "2")

    def respond(request):
        return Answer(request.request_id, allow=True, text=request.options[0])

    assert play(agent, "first", "second", "/rewind", respond=respond)[-1].draft == "second"
