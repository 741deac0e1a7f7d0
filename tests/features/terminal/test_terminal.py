"""The Terminal tool, with the real tmux."""

import os
import shlex
import sys

import pytest
from support.driver import require_program
from support.model import Reply, call
from support.turns import cancel, only, turn_with

from ketch.events import ToolFinished, ToolStarted

PYTHON = f"{shlex.quote(os.path.realpath(sys.executable))} -ISq"
SHELL = "PS1='ready> ' bash --norc"
# Each child holds the pipe `alive` open for as long as it lives.
FAMILY = "exec 3>alive; (trap '' HUP TERM; echo up; sleep 600) & sleep 600"


@pytest.fixture(autouse=True)
def tmux():
    require_program("tmux")


@pytest.fixture
def alive(project):
    os.mkfifo(project / "alive")
    with os.fdopen(os.open(project / "alive", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        os.set_blocking(pipe.fileno(), True)
        yield pipe


def start(command, wait_for="", **more):
    return call("Terminal", op="start", command=command, wait_for=wait_for, **more)


def type_in(text="", wait_for="", **more):
    return call("Terminal", op="type", text=text, wait_for=wait_for, **{"quiet": 0} | more)


def outputs(agent, *calls, **options):
    return [each.text for each in agent.tools(list(calls), **options)]


def test_a_repl_shows_what_is_new_and_how_it_ended(agent, monkeypatch):
    agent.write(agent.home.parent / "user/.tmux.conf", "set -g history-limit 0\n")
    monkeypatch.setenv("TMUX", str(agent.home / "not-ours"))
    started, answer, long, screen, above, late, ended, refused, listing = outputs(
        agent,
        start(f"PYTHON_BASIC_REPL=1 {PYTHON}", ">>>"),
        type_in("6 * 7", ">>>", keys=["enter"]),
        type_in("print(*range(300), sep='\\n')\n", ">>>"),
        call("Terminal", op="read", quiet=0),
        call("Terminal", op="read", quiet=0, scrollback=1000),
        call("Terminal", op="read", wait_for="absent", timeout=0),
        type_in("import os; os._exit(3)\n", "never"),
        type_in("1\n"),
        call("Terminal", op="list"),
    )
    assert started == ">>>\n[t1 is running]"
    assert answer == ">>> 6 * 7\n42\n>>>\n[t1 is running]"
    assert long.startswith("[102 more lines in scrollback]\n101\n")
    assert screen.startswith("261\n")
    assert above.startswith(">>> 6 * 7\n")
    assert late.endswith("'absent' did not appear in 0 s]")
    assert ended.endswith("[t1 exited with code 3]")
    assert "nothing was typed" in refused
    assert listing.startswith("t1 exited with code 3: ")


def test_text_stays_text_and_wrapped_secrets_are_redacted(agent, monkeypatch):
    secret = "k9Xq" * 15
    monkeypatch.setenv("DEPLOY_TOKEN", secret)
    folder = agent.write("a #{pid}; 'b/typed", "").parent
    text = "-t x #{pid} #(id) Enter é日本 \\;"
    shown, *_ = outputs(
        agent,
        start("printf '%100s%s\\n' . $DEPLOY_TOKEN; cat > typed;", secret, workdir=folder.name),
        type_in(text, "never", keys=[";", "-", "Enter", "ctrl+d"]),
    )
    assert (folder / "typed").read_text() == f"{text};-\n"
    assert "[secret:" in shown
    assert "k9Xq" not in shown


def test_mistakes_are_named(agent):
    mistakes = {
        "There is no terminal": call("Terminal", op="read"),
        "needs a `command`": call("Terminal", op="start"),
        "not a folder": start("cat", workdir="absent"),
        "There is no key 'Entr'": type_in(keys=["Entr"]),
        "go with op=type": start("cat", text="x"),
        "exited with code 127": start("no-such-program", "never"),
        "Give the id of a terminal: t1": call("Terminal", op="stop", id="t9"),
    }
    for words, output in zip(mistakes, outputs(agent, *mistakes.values()), strict=True):
        assert words in output


def test_a_cancel_ends_the_wait_and_closing_ends_the_program(agent, model):
    model.script(start("cat", "never", timeout=600))
    events = turn_with(agent, ToolStarted, cancel)
    assert only(events, ToolFinished)[0].is_error
    assert list(agent.home.glob("terminals/*")) == []


def test_nothing_outlives_a_killed_ketch(agent, model, alive):
    model.script(start(FAMILY, "up"), Reply("", fault="stall"))
    with agent.start("--yolo", "go") as process:
        assert model.stalled.wait(30)
        process.kill()
    assert alive.read() == b""


def test_the_installed_command_ends_its_terminals_and_undo_is_honest(agent, model, alive):
    model.script(start(f"touch made; {FAMILY}", "up"), "done")
    assert agent.run("--yolo", "go").returncode == 0
    assert model.last.results == ["up\n[t1 is running]"]
    assert alive.read() == b""
    assert list(agent.home.glob("terminals/*")) == []
    undone = agent.run("session", "undo", "--yes")
    assert "did in the background" in undone.stdout + undone.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
def test_in_the_sandbox_it_has_a_terminal_but_no_socket(agent):
    require_program("bwrap")
    program = "trap 'echo caught' INT; stty size </dev/tty; ls $KETCH_HOME/terminals; touch /x; "
    started, interrupted, stopped = outputs(
        agent,
        start(program + "echo up; while :; do read; done", "up"),
        type_in(keys=["C-c"], wait_for="caught"),
        call("Terminal", op="stop"),
        settings={"sandbox": "on"},
    )
    assert started.startswith("40 120\nls: ")
    assert "Read-only file system" in started
    assert "caught\n[t1 is running]" in interrupted
    assert stopped == "[t1 was stopped]"
    assert [path.name for path in agent.project.iterdir()] == [".git"]


def test_typing_asks_and_reading_does_not(agent):
    asked = []
    outputs(
        agent,
        start("echo up; cat", "up"),
        type_in("ls", keys=["Tab"]),
        call("Terminal", op="read", quiet=0),
        call("Terminal", op="list"),
        call("Terminal", op="stop"),
        permission_mode="default",
        approve=lambda request: asked.append(request) or True,
    )
    assert [request.summary for request in asked] == ["type t1: ls<Tab>"]
    assert "Terminal(type into echo up; cat)" in asked[0].always


def test_plan_mode_never_types(agent):
    agent.settings(permissions={"allow": ["Terminal"]})
    started, typed = outputs(
        agent, start("echo up; cat", "up"), type_in("x"), permission_mode="plan"
    )
    assert "t1 is running" in started
    assert "plan mode only reads" in typed


@pytest.mark.parametrize(
    "settings",
    [
        {"permissions": {"deny": ["Bash(touch *)"], "allow": ["Terminal"]}},
        {"permissions": {"ask": ["Bash(touch *)"]}},
        {"denyTools": ["Bash"]},
        {
            "permissions": {"allow": ["Terminal"]},
            "permissionRules": [{"tool": "Bash", "pattern": "touch *", "behavior": "deny"}],
        },
    ],
)
def test_bash_restrictions_hold_for_starting(agent, settings):
    agent.settings(**settings)
    assert outputs(agent, start("cd . && touch made"))[0].startswith("Refused")
    assert not (agent.project / "made").exists()


def test_a_bash_allow_rule_does_not_allow_a_terminal(agent):
    agent.settings(permissions={"allow": ["Bash"]})
    assert "nobody is here" in outputs(agent, start("touch made"), permission_mode="default")[0]


def test_bash_restrictions_hold_for_typing(agent):
    agent.write("private.txt", "x")
    agent.settings(permissions={"deny": ["Bash(touch *)"]}, denyPaths=["private.txt"])
    asked = []
    _, harmless, plain, hidden, _, pieces, _, history = outputs(
        agent,
        start(SHELL, "ready>"),
        type_in("echo fine\n", "ready>"),
        type_in("touch made\n"),
        type_in("cat private.txt\n"),
        type_in("tou"),
        type_in("ch made\n"),
        type_in(keys=["C-c"]),
        type_in(keys=["Up", "Enter"]),
        approve=lambda request: asked.append(request) or request.input["op"] == "start",
    )
    assert "\nfine\n" in harmless
    assert "matches the rule Bash(touch *)" in plain
    assert "denyPaths" in hidden
    assert "matches the rule Bash(touch *)" in pieces
    assert "declined" in history
    assert ["may apply" in request.reason for request in asked] == [True, True]
    assert not (agent.project / "made").exists()


def test_the_model_is_never_told_of_the_tool_that_reads(agent, model):
    found, listed = agent.tools(
        call("Gateway", op="find", query="terminal read"), call("Terminal", op="list")
    )
    assert "Terminal" in found.text and listed.tool == "TerminalRead"
    assert "TerminalRead" not in str(model.last.body)
