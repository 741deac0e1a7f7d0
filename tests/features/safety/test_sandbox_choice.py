"""Which commands are confined, and what happens where none can be."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.driver import require_program
from support.model import call

from ketch.features.safety.sandbox import availability, seatbelt
from ketch.features.safety.sandbox.limits import Limits

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
ALLOW = {"tool": "Bash", "pattern": "make *", "behavior": "allow"}


@pytest.fixture
def outside(agent, monkeypatch, tmp_path):
    """The file that `make out` creates unless it is confined."""
    require_program("bwrap")
    require_program("make")
    (tmp_path / "temp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temp"))
    agent.write("Makefile", "out:\n\ttouch ../outside\n")
    return tmp_path / "outside"


@pytest.fixture
def no_sandbox(monkeypatch):
    monkeypatch.setattr(availability, "program", lambda: None)


def make(agent, mode, *steps, answer=True):
    """The results, and the reason of each question."""
    questions = []

    def approve(request):
        questions.append(request.reason)
        return answer

    steps = steps or [call("Bash", command="make out")]
    return agent.tools(*steps, permission_mode=mode, approve=approve), questions


@on_linux
@pytest.mark.parametrize(
    ("sandbox", "mode", "rules", "asks", "is_confined"),
    [
        ("auto", "auto", [], False, True),
        ("auto", "default", [], True, False),
        ("auto", "bypassPermissions", [], False, False),
        ("auto", "default", [ALLOW], False, True),
        ("auto", "default", [ALLOW | {"sandbox": False}], False, False),
        ("on", "default", [], True, True),
        ("on", "bypassPermissions", [], False, True),
        ("off", "auto", [], False, False),
    ],
)
def test_the_setting_the_mode_and_the_rules_decide(
    agent, outside, sandbox, mode, rules, asks, is_confined
):
    agent.settings(sandbox=sandbox, permissionRules=rules)
    [result], questions = make(agent, mode)
    assert bool(questions) == asks
    assert outside.exists() != is_confined
    assert ("The sandbox" in result.text) == is_confined


@on_linux
def test_a_rule_lifts_the_sandbox_only_for_its_own_command(agent, outside):
    agent.settings(permissionRules=[ALLOW | {"pattern": "touch a", "sandbox": False}])
    [result], questions = make(agent, "auto", call("Bash", command="touch a; make out"))
    assert "Read-only file system" in result.text
    assert not questions and not outside.exists()


@on_linux
@pytest.mark.parametrize("answer", [True, False])
def test_a_stopped_command_runs_outside_only_with_approval(agent, outside, answer):
    steps = [call("Bash", command="make out"), call("Bash", command="make out", sandbox=False)]
    (stopped, again), [question] = make(agent, "auto", *steps, answer=answer)
    assert '"sandbox": false' in stopped.text
    assert "outside the sandbox" in question
    assert outside.exists() == answer != again.is_error


@on_linux
def test_an_ordinary_failure_is_not_blamed_on_the_sandbox(agent, outside):
    [result], _ = make(agent, "auto", call("Bash", command="make nothing"))
    assert result.text.endswith("[Exit code 2]")


@pytest.mark.parametrize(("sandbox", "mode"), [("auto", "auto"), ("on", "bypassPermissions")])
def test_without_a_sandbox_it_asks(agent, no_sandbox, sandbox, mode):
    agent.settings(sandbox=sandbox)
    _, [question] = make(agent, mode, call("Bash", command="touch a"), answer=False)
    assert "there is no sandbox" in question
    assert not (agent.project / "a").exists()


def test_doctor_says_that_there_is_no_sandbox(agent):
    without = (
        "from ketch.features.safety.sandbox import availability as a; a.program = lambda: None"
    )
    code = f"{without}; from ketch.frontends.cli.main import main; main()"
    command = [sys.executable, "-c", code, "doctor"]
    done = subprocess.run(command, cwd=agent.project, capture_output=True, text=True)
    assert "The auto mode asks, since there is no sandbox" in done.stdout


def test_a_sandbox_that_does_not_start_counts_as_none(agent, monkeypatch):
    broken = agent.write("../bwrap", "#!/bin/sh\necho no user namespaces >&2; exit 1")
    broken.chmod(0o755)
    monkeypatch.setattr(availability, "program", lambda: str(broken))
    assert availability.problem() == "the sandbox does not start (no user namespaces)"


@pytest.mark.parametrize("has_network", [False, True])
def test_the_macos_profile_takes_paths_as_parameters_and_the_deepest_last(has_network):
    project = Path('/a "b")')
    hooks, denied = project / ".git/hooks", project / ".env"
    limits = Limits([project], [], [hooks], [], [denied], has_network, sees_processes=False)
    *parameters, flag, profile = seatbelt.arguments(limits)
    assert flag == "-p" and str(project) not in profile
    for parameter in parameters[1::2]:
        name, _, path = parameter.partition("=")
        profile = profile.replace(f'(param "{name}")', path)
    rules = [
        "(deny file-write*)",
        f"(allow file-read* file-write* (subpath {project}))",
        f"(deny file-read-data file-write* (subpath {denied}))",
        f"(deny file-write* (subpath {hooks}))",
        f"(deny file-write-unlink (literal {hooks.parent}))",
    ]
    assert sorted(rules, key=profile.index) == rules
    assert ("(deny network*)" in profile) != has_network
