"""`ketch session diff`, `undo`, `rewind` and `redo`, and `ketch gc`."""

import json
import os
import pty
import signal
import subprocess
from contextlib import suppress

import pytest
from support.driver import COMMAND
from support.model import call

from ketch.errors import UsageError


@pytest.fixture
def file(agent):
    """A file that two turns have changed."""
    path = agent.write("a", "zero\n")
    agent.tools(call("Edit", file_path="a", old_string="zero", new_string="one"), prompt="first")
    agent.tools(call("Bash", command="echo two > a; echo b > b"), prompt="second", resume=True)
    return path


def test_diff_shows_the_session_or_one_turn(agent, file):
    whole = agent.run("session", "diff")
    first = json.loads(agent.run("session", "diff", "--turn", 1, "--json").stdout)
    missing = agent.run("session", "diff", "--turn", 3)

    assert "-zero\n+two\n" in whole.stdout
    assert "--- /dev/null\n+++ b\n" in whole.stdout
    assert "Not covered" in whole.stderr
    assert [(each["path"], each["status"]) for each in first["files"]] == [("a", "modified")]
    assert "-zero\n+one" in first["files"][0]["diff"]
    assert (missing.returncode, "has 2 turns" in missing.stderr) == (2, True)


def test_diff_says_what_lines_cannot_show(agent):
    agent.write("script", "old\n").chmod(0o644)
    agent.tools(call("Bash", command="echo new > script; chmod 700 script; gzip < script > 100%"))
    shown = agent.run("session", "diff").stdout

    assert "mode 644, and is a file with mode 700.]\n@@" in shown
    assert "+++ 100%\n[Binary" in shown


def test_after_an_undo_the_next_request_lacks_the_turn(agent, model, dialect, file):
    report = json.loads(agent.run("session", "undo", "--json").stdout)
    agent.turn("ok", prompt="third", resume=True)

    assert (report["restored"], report["deleted"], file.read_text()) == (["a"], ["b"], "one\n")
    assert "first" in model.last.user_text
    assert "second" not in model.last.user_text
    assert len(model.last.results) == 1


def test_rewinding_to_the_start_leaves_an_empty_conversation(agent, model, past, file):
    past.rewind(1)
    with pytest.raises(UsageError, match="nothing to undo"):
        past.undo()
    agent.turn("ok", prompt="afresh", resume=True)

    assert (file.read_text(), model.last.results) == ("zero\n", [])
    assert "first" not in model.last.user_text
    with pytest.raises(UsageError, match="nothing to redo"):
        past.redo()


def test_rewinding_only_files_tells_the_model(agent, model, file):
    agent.run("session", "rewind", "--turn", 1, "--files")
    agent.turn("ok", resume=True)

    assert file.read_text() == "zero\n"
    assert "second" in model.last.user_text
    assert "undid your changes to 2 paths: a, b" in model.last.user_text


def test_rewinding_only_the_chat_leaves_the_files(agent, model, file):
    agent.run("session", "rewind", "--turn", 2, "--chat")
    agent.turn("ok", resume=True)

    assert file.read_text() == "two\n"
    assert "second" not in model.last.user_text


def test_undos_are_redone_in_reverse(agent, model, past, file):
    seen = []
    for step in (past.undo, past.undo, past.redo, lambda: agent.run("session", "redo")):
        step()
        seen.append(file.read_text())
    agent.turn("ok", resume=True)

    assert seen == ["one\n", "zero\n", "one\n", "two\n"]
    assert len(model.last.results) == 2


def test_a_dry_run_only_shows(agent, file):
    done = agent.run("session", "undo", "--dry-run")

    assert "  restore a\n  delete  b\n" in done.stdout
    assert file.read_text() == "two\n"


@pytest.mark.parametrize(("keys", "code", "content"), [(b"\n", 1, "two\n"), (b"y\n", 0, "one\n")])
def test_in_a_terminal_undo_shows_its_plan_and_asks(agent, file, keys, code, content):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([COMMAND, "session", "undo"], cwd=agent.project, **streams) as process:
        os.close(theirs)
        shown = b""
        while b"[y/N]" not in shown:
            shown += os.read(ours, 4096)
        while_asking = file.read_text()
        os.write(ours, keys)
    os.close(ours)

    assert b"restore a" in shown
    assert (while_asking, process.returncode, file.read_text()) == ("two\n", code, content)


def test_a_fork_undoes_what_its_source_did(agent, model, file):
    source = agent.turn("ok", prompt="third", resume=True)[-1].session_id
    fork = agent.turn("ok", resume=True, fork=True)[-1].session_id
    agent.run("session", "rewind", fork, "--turn", 1)
    agent.turn("ok", resume=source)

    assert file.read_text() == "zero\n"
    assert "second" in model.last.user_text


def test_gc_spares_new_checkpoints_and_without_them_undo_deletes_nothing(agent):
    agent.write("a", "only")
    agent.tools(call("Bash", command="mv a b"))
    spared = json.loads(agent.run("gc", "--json").stdout)
    pruned = json.loads(agent.run("gc", "--days", 0, "--json").stdout)
    done = agent.run("session", "undo")

    assert spared["files"] == 0 < pruned["files"]
    assert not list(agent.home.glob("checkpoints/*/*/*"))
    assert (done.returncode, "no longer stored" in done.stdout) == (1, True)
    assert (agent.project / "b").read_text() == "only"


def test_undo_does_not_bring_back_a_project_that_was_moved(agent, tmp_path):
    agent.write("a", "old")
    session = agent.turn(call("Bash", command="rm a"), "done")[-1].session_id
    moved = agent.project.rename(tmp_path / "moved")
    done = agent.run("session", "undo", session, cwd=moved)

    assert (done.returncode, "is gone" in done.stderr) == (1, True)
    assert not agent.project.exists()


def stop_in_mid_command(agent, number):
    pipe = agent.project.parent / "pipe"
    os.mkfifo(pipe)
    agent.write("a", "old")
    waiting = call("Bash", command="rm a; { echo $$; exec sleep 100; } > ../pipe")
    agent.model.script([call("Write", file_path="b", content="b"), waiting])
    with agent.start("--yolo", "go") as process, pipe.open() as reader:
        command = int(reader.readline())
        process.send_signal(number)
        process.communicate()
    return command


def test_a_cancelled_command_is_undone(agent, past):
    stop_in_mid_command(agent, signal.SIGINT)
    past.undo()

    assert list(past.tree()) == ["a"]


def test_after_kill_9_earlier_calls_are_undone_and_the_last_is_said(agent, model, past):
    command = stop_in_mid_command(agent, signal.SIGKILL)
    with suppress(ProcessLookupError):  # it may have died with ketch
        os.kill(command, signal.SIGKILL)
    undo = past.rewind(1, chat=False)
    audited = json.loads(agent.run("audit", "--json").stdout)

    assert (past.tree(), undo.not_covered) == ({}, ["what a call did while ketch was killed"])
    assert [record["outcome"] for record in audited] == ["ok", "unknown"]
    assert agent.turn("ok", resume=True)[-1].outcome == "done"
