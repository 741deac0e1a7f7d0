"""Sessions that outlive their terminals."""

import json
import os
import signal

import pytest
from support.driver import require_program
from support.model import call
from support.neighbours import end, listed, none_left, running
from support.tmux import Terminal


@pytest.fixture(autouse=True)
def _no_session_is_left(agent):
    with none_left(agent):
        yield


def gated_command(agent):
    """A command that runs until the gate is written to."""
    gate = agent.project / "gate"
    os.mkfifo(gate)
    return call("Bash", command="cat gate"), gate


def test_a_detached_start_waits_for_its_approval_until_somebody_attaches(agent):
    agent.model.script(call("Write", file_path="made.txt", content="x"), "It is made.", "Noted.")
    started = agent.run("--detach", "make a file", stdin="piped too")
    session_id = started.stdout.strip()
    assert f"ketch attach {session_id[:8]}" in started.stderr
    session = listed(agent, id=session_id, state="waiting_for_approval", detached=True)
    assert "piped too" in agent.model.last.user_text
    row = agent.run("ps").stdout.splitlines()[1]
    assert " ".join(row.split()).startswith(
        f"{session_id[:8]} {session.pid} waiting for approval detached {agent.project} make a file"
    )
    assert f"ketch attach {session_id[:8]}" in agent.run("-r", session_id, "hi").stderr

    with Terminal(agent.project.parent, "attach", session_id[:5]) as terminal:
        terminal.asks("make a file", "Allow Write")
        terminal.type("y")
        terminal.idle("It is made.")
        terminal.resize(60, 20)
        terminal.until(lambda screen: screen.splitlines()[16] == "─" * 60, "the new size")
        assert agent.run("send", session_id, "/exit").returncode == 0
        terminal.idle("ketch send  /exit", "Noted.")
        assert "ketch -r" in terminal.quit()
        assert terminal.is_restored()
    assert (agent.project / "made.txt").read_text() == "x"
    assert running(agent) == []


def test_detach_in_mid_turn_gives_the_shell_back_and_the_latest_attacher_has_it(agent):
    command, gate = gated_command(agent)
    agent.model.script(command, "The command is done.")
    with Terminal(agent.project, "--yolo") as first:
        first.send("run it")
        with gate.open("w") as opened:  # the command is running
            first.send("/detach")
            first.expect("Detached. `ketch attach", "exit code 0")
            assert first.is_restored()
            first.close_window()
            session = listed(agent, state="working", detached=True)
            opened.write("came through")
    listed(agent, state="idle")
    assert "came through" in agent.model.last.results[0]

    with Terminal(agent.project, "attach") as second:
        second.idle("run it", "The command is done.")
        second.type("a draft")
        second.prompt_is("a draft")
        with Terminal(agent.project, "attach", session.id, job_control=True) as third:
            second.expect("attached in another terminal", "exit code 0")
            assert second.is_restored()
            third.prompt_is("a draft")
            third.press("C-z")
            third.expect("stopped")
            assert third.is_restored() and listed(agent).detached
            third.send("")
            third.prompt_is("a draft")
            end(session.pid, signal.SIGKILL)
            third.expect("was killed", "exit code 1")
            assert third.is_restored()
    assert running(agent) == []


def test_a_hangup_is_survived_when_the_setting_says_so_even_in_the_editor(agent):
    require_program("vim")
    agent.settings(onHangup="detach")
    command, gate = gated_command(agent)
    agent.model.script(command, "Still here.")
    environment = {"VISUAL": "vim -u NONE -N -n"}
    with Terminal(agent.project, "--yolo", environment=environment) as terminal:
        terminal.send("run it")
        with gate.open("w") as opened:
            terminal.type("a draft\x07")
            terminal.expect("prompt.md")
            terminal.close_window()
            session = listed(agent, state="working", detached=True)
            opened.write("came through")

    with Terminal(agent.project, "attach", session.id) as terminal:
        terminal.idle("Still here.")
        terminal.prompt_is("a draft")
        terminal.type("\x07")
        terminal.expect("prompt.md")
        terminal.send("A more\x1b:wq")
        terminal.prompt_is("a draft more")
    assert "came through" in agent.model.last.results[0]
    end(listed(agent, id=session.id, detached=True).pid)
    assert [file.read_text() for file in agent.home.glob("drafts/*")] == ["a draft more"]
    assert list(agent.home.glob("run/sessions/*")) == []


def test_attach_takes_a_session_from_its_first_terminal(agent):
    with Terminal(agent.project) as first:
        first.ready()
        first.type("a draft")
        first.prompt_is("a draft")
        session = listed(agent, attachable=True, detached=False)
        with Terminal(agent.project, "attach", session.id) as second:
            first.expect("attached in another terminal", "exit code 0")
            second.prompt_is("a draft")
            os.kill(second.pid, signal.SIGTERM)
            second.expect("Detached.", "exit code 0")
            assert first.is_restored() and second.is_restored()
    assert listed(agent).detached


@pytest.mark.parametrize(
    ("arguments", "settings", "complaint"),
    [
        (["--model", "groq/some-model", "hi"], {}, "GROQ_API_KEY"),
        (["-r"], {}, "cannot ask which session"),
        (["/no-such-command"], {}, "There is no command"),
        (["hi"], {"sessionPersist": False}, "sessionPersist"),
    ],
)
def test_a_start_that_fails_says_why(agent, arguments, settings, complaint):
    agent.settings(**settings)
    done = agent.run("--detach", "--output-format", "json", *arguments)
    assert done.returncode == 2 and complaint in done.stderr
    assert complaint in json.loads(done.stdout)["error"]
    assert running(agent) == [] and agent.model.requests == []
