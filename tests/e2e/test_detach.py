"""Sessions that outlive their terminals."""

import json
import os
import signal
import termios

import pytest
from support.cast import LEAD, Cast, Gate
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


def test_attach_takes_a_session_from_a_terminal_that_has_stalled(agent):
    """As one does behind a connection that has dropped unnoticed."""
    with Terminal(agent.project) as first:
        first.ready()
        first.type("a draft")
        first.prompt_is("a draft")
        session = listed(agent, attachable=True, detached=False)
        stalled = os.open(first.ask("pane_tty"), os.O_RDWR | os.O_NOCTTY)
        termios.tcflow(stalled, termios.TCOOFF)
        for _ in range(40):  # more frames than Textual would queue
            first.type(".")
        agent.model.script("Worked on.")
        agent.run("send", session.id, "go")
        first.until(lambda _: agent.model.requests, "a request")
        with Terminal(agent.project, "attach", session.id) as second:
            second.idle("Worked on.", "a draft")
            termios.tcflow(stalled, termios.TCOON)
            os.close(stalled)
            first.expect("exit code 0")
            os.kill(second.pid, signal.SIGTERM)
            second.expect("Detached.", "exit code 0")
            assert second.is_restored()
    assert listed(agent).detached


@pytest.mark.parametrize("model_type", [Cast])
def test_a_teammate_and_a_job_go_on_and_the_teammates_approval_waits(agent, model):
    (agent.project / ".git").rename(agent.project / "not-git")
    _, gate = gated_command(agent)
    job = call("Bash", command="cat gate", run_in_background=True)
    hiring = call("SpawnTeammate", name="ann", prompt="Make a file.")
    model.play(LEAD, [job, call("TeamCreate", name="crew")], hiring, then="Waiting.")
    held = Gate()
    model.play("ann", held.holding(call("Write", file_path="a.txt", content="x")), "Ann is done.")
    flags = ("--team", "--teammate-mode", "subprocess", "--allowed-tools", "Bash")
    with Terminal(agent.project, *flags) as first:
        first.send("go")
        with gate.open("w") as opened:
            first.expect("Waiting.")
            first.send("/detach")
            first.expect("exit code 0")
            first.close_window()
            listed(agent, state="working")
            held.open()
            listed(agent, state="waiting_for_approval")
            with Terminal(agent.project, "attach") as second:
                second.asks("ann asks")
                second.type("y")
                second.expect("idle: ann", "1 job")
            opened.write("which fails unless the job still reads")
    assert (agent.project / "a.txt").read_text() == "x"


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
