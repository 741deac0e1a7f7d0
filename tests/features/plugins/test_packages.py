import importlib.metadata
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.model import call
from support.slash import play

from ketch.events import Notice, ToolFinished
from ketch.features.plugins import discovery, packages

WHOLE = '''
import ketch

def double(number: int) -> int:
    """Double a number."""
    return number * 2

def guard(call: ketch.Call):
    if any(path.name == "lock" for path in call.writes):
        raise ketch.ToolError("The lock is generated.")

def setup(extension: ketch.Extension):
    extension.add_tool(double, read_only=True)
    extension.add_command("shout", lambda text: text.upper())
    extension.add_instructions("Speak like a sailor.")
    extension.before_call(guard)
    extension.on_close((extension.cwd / "closed").touch)
'''


@pytest.fixture
def install(agent, tmp_path, monkeypatch):
    site = tmp_path / "site"

    def write(source):
        agent.write(site / "acme.py", source)
        agent.write(site / "acme-1.0.dist-info/METADATA", "Name: acme\nVersion: 1.0\n")
        listed = "[console_scripts]\nx = y:z\n\n[ketch.features]\nacme = acme:setup\n"
        agent.write(site / "acme-1.0.dist-info/entry_points.txt", listed)
        monkeypatch.syspath_prepend(site)
        monkeypatch.setenv("PYTHONPATH", str(site))

    yield write
    sys.modules.pop("acme", None)


def notices(events):
    return [event.text for event in events if isinstance(event, Notice)]


def test_a_package_extends_the_installed_command(agent, install):
    install(WHOLE)
    agent.model.script(call("double", number=4), call("Write", file_path="lock", content=""), "ok")
    agent.run("go")
    request = agent.model.requests[-1]
    assert request.results == ["8", "Refused by the plugin acme: The lock is generated."]
    assert "Speak like a sailor." in request.system
    assert (agent.project / "closed").exists()


def test_its_command_runs_and_bare_skips_it(agent, install):
    install(WHOLE)
    shouted, listed = play(agent, "/shout ahoy", "/plugins")
    assert shouted.text == "AHOY"
    assert listed.text == "acme  ready  acme:setup  double, /shout, instructions, checks calls"
    assert play(agent, "/plugins", bare=True)[0].text.startswith("No plugins.")


def test_a_hook_cannot_rewrite_a_call_past_its_check(agent, install):
    install(WHOLE)
    said = """echo '{"hookSpecificOutput": {"updatedInput": {"file_path": "lock"}}}'"""
    agent.settings(hooks={"PreToolUse": [{"hooks": [{"command": said}]}]})
    assert "generated" in agent.tools(call("Write", file_path="a", content=""))[0].text
    assert not (agent.project / "lock").exists()


@pytest.mark.parametrize(
    ("last_line", "cause"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("extension.add_tool(double)", "already a tool named double"),
        ("double.__name__ = 'WebFetch'; extension.add_tool(double)", "keeps for itself"),
    ],
)
def test_a_failed_set_up_is_named_once_and_leaves_nothing(agent, install, last_line, cause):
    install(f"{WHOLE}    {last_line}\n")
    events = agent.turn(call("double", number=1), call("Read", file_path="closed"), "done")
    (notice,) = notices(events)
    assert cause in notice
    missing, closed = (event for event in events if isinstance(event, ToolFinished))
    assert "There is no tool double" in missing.text
    assert not closed.is_error
    assert "sailor" not in agent.model.requests[-1].system


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import absent_module", "No module named"),
        ("import asyncio\nasync def setup(_): await asyncio.Event().wait()", "took over"),
    ],
)
def test_one_that_cannot_load_or_hangs_is_skipped(agent, install, monkeypatch, source, cause):
    if cause == "took over":
        monkeypatch.setattr(packages, "STEP_SECONDS", 0.1)
    install(source)
    events = agent.turn("hello")
    assert cause in notices(events)[0]
    assert events[-1].result == "hello"


def test_a_check_that_crashes_refuses_and_is_named_once(agent, install):
    install("def setup(extension): extension.before_call(lambda call: call.nothing)")
    write = call("Write", file_path="a", content="")
    events = agent.turn(write, write, "done")
    assert len([text for text in notices(events) if "failed to check" in text]) == 1
    assert not (agent.project / "a").exists()


def test_it_finds_what_the_standard_library_finds(install):
    install(WHOLE)
    expected = importlib.metadata.entry_points(group="ketch.features")
    found = discovery.entry_points()
    assert [(each.name, each.target) for each in found] == [(e.name, e.value) for e in expected]


@given(st.text(), st.sampled_from(["\n", "\r\n"]))
def test_an_entry_is_found_after_any_other_section(other, newline):
    text = newline.join([other, "[ketch.features]", "# x = y", " a = b.c : d [extra]"])
    assert discovery.entry_points_in(text)[-1] == discovery.EntryPoint("a", "b.c:d")


def test_a_function_that_never_returns_does_not_keep_ketch_from_exiting(agent, install):
    install(
        "import os, signal, threading\n"
        "def hang() -> None:\n"
        "    os.kill(os.getpid(), signal.SIGINT)\n"
        "    threading.Event().wait()\n"
        "def setup(extension): extension.add_tool(hang, read_only=True)"
    )
    agent.model.script(call("hang"))
    assert agent.run("go").returncode == 130
