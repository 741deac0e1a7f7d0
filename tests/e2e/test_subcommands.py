import json
import os
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from support.cron import add_overdue
from support.model import KEY, call

from ketch.frontends.cli.main import main
from ketch.store.outputs import append_output


@pytest.fixture
def cli(agent, monkeypatch, capsys):
    """The command's entry point, run in this process."""
    monkeypatch.chdir(agent.project)

    def run(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["ketch", *arguments])
        returned = main()
        out, err = capsys.readouterr()
        assert returned == code, err
        assert "Internal error" not in err
        return json.loads(out) if "--json" in arguments else SimpleNamespace(out=out, err=err)

    return run


def test_twelve_processes_set_at_once_and_lose_nothing(agent, cli):
    real = agent.write("dotfiles/ketch.json", "{\n  // mine\n}\n")
    agent.home.mkdir()
    (agent.home / "settings.json").symlink_to(real)
    routes = {f"m{number}": f"p{number}" for number in range(12)}
    with ExitStack() as stack:
        running = [
            stack.enter_context(agent.start("config", "set", f"modelRouting.{key}", value))
            for key, value in routes.items()
        ]
        assert [process.wait() for process in running] == [0] * 12
    assert cli("config", "get", "modelRouting", "--json") == routes
    assert (agent.home / "settings.json").is_symlink()
    assert "// mine" in real.read_text()


def test_config_show_names_layers_and_masks_keys(agent, cli, monkeypatch):
    cli("config", "set", "providers.x.apiKey", "hush")
    cli("config", "set", "denyTools", '["A"]')
    cli("config", "set", "--project", "denyTools", '["B"]')
    monkeypatch.setenv("KETCH_MODEL", "opus")
    shown = cli("config", "show", "--json")
    assert shown["denyTools"] == {"value": ["A", "B"], "layer": "home + project"}
    assert shown["model"] == {"value": "opus", "layer": "environment"}
    assert shown["maxRetries"] == {"value": 8, "layer": "default"}
    assert shown["providers.x.apiKey"] == {"value": "********", "layer": "home"}
    assert "hush" not in cli("config", "show").out + cli("config", "get", "providers").out
    assert cli("config", "get", "model").out == "opus\n"
    assert list(cli("config", "show", "--project", "--json")) == ["denyTools"]
    assert agent.home.stat().st_mode & 0o777 == 0o700


def test_a_project_setting_that_needs_trust_says_so(agent, cli):
    assert cli("config", "set", "--project", "sandbox", "off").err == ""
    assert cli("config", "get", "sandbox").out == "off\n"
    (agent.project / ".ketch/settings.json").unlink()
    agent.write(".ketch/settings.json", {"shellInit": "written by someone else"})
    assert "ketch trust" in cli("config", "set", "--project", "permissionMode", "plan").err
    assert cli("config", "get", "permissionMode").out == "default\n"
    assert cli("--trust", "config", "get", "permissionMode").out == "plan\n"
    shared, ordinary = agent.project / ".ketch/settings.json", agent.write("ordinary", "")
    assert shared.stat().st_mode == ordinary.stat().st_mode


def test_bad_settings_exit_2_and_can_be_mended(agent, cli):
    agent.write(".ketch/settings.json", '{"modle": 1,\n"maxTurns": "x"}')
    assert "settings.json, line 2: maxTurns" in cli("config", "show", code=2).err
    assert "Did you mean maxTurns?" in cli("config", "get", "maxturn", code=2).err
    cli("config", "set", "--project", "maxTurns", "3")
    assert "Did you mean model?" in cli("config", "show", "--project").err


def test_sessions_are_listed_shown_exported_and_deleted(agent, cli):
    agent.write("long.txt", "".join(f"line {number}\n" for number in range(30)))
    calls = [call("Read", file_path="long.txt"), call("Read", file_path="missing")]
    result = agent.turn(calls, "All read.", prompt="read it")[-1]
    (listed,) = cli("session", "list", "--json")
    assert (listed["id"], listed["title"]) == (result.session_id, "read it")
    prefix = cli("session", "list").out.split()[0]
    assert cli("session", "list", "--json", "--cwd", str(agent.home)) == []
    assert cli("session", "list", "--json", "--all", "--cwd", str(agent.home)) == [listed]

    shown = cli("session", "show").out
    assert "All read." in shown and "Failed:" in shown and "line 29" not in shown
    assert "line 29" in cli("session", "export", prefix).out
    exported = cli("session", "export", prefix, "--json")
    assert exported["total_cost_usd"] == result.total_cost_usd == pytest.approx(0.0006)
    assert exported["entries"][-1]["blocks"] == [{"type": "text", "text": "All read."}]

    output = agent.home / "outputs" / result.session_id / "a.txt"
    append_output(output, b"x")
    assert cli("session", "delete", prefix, "--json") == {"deleted": result.session_id}
    assert not output.parent.exists()
    assert "session list" in cli("session", "show", prefix, code=2).err


def test_looking_and_unstored_sessions_create_nothing(agent, cli, monkeypatch):
    monkeypatch.setenv("KETCH_SESSION_PERSIST", "false")
    assert agent.turn("hi")[-1].result == "hi"
    assert cli("session", "list", "--json") == []
    for command in (["doctor"], ["gc"], ["config", "show"]):
        cli(*command)
    assert not agent.home.exists()


def test_the_ledger_can_be_moved_out_of_home(agent, cli, monkeypatch, tmp_path):
    monkeypatch.setenv("KETCH_STATE_DIR", str(tmp_path / "fast"))
    agent.turn("hi")
    assert len(cli("session", "list", "--json")) == 1
    assert list(tmp_path.rglob("ketch.db")) == [tmp_path / "fast/ketch.db"]


def test_gc_prunes_old_outputs_and_no_conversation(agent, cli):
    output = agent.home / "outputs" / agent.turn("hi")[-1].session_id / "a.txt"
    append_output(output, b"12345")
    os.utime(output, (1, 1))
    agent.settings(retentionDays=100_000)
    assert cli("gc", "--json") == {"files": 0, "bytes": 0}
    assert cli("gc", "--days", "1", "--json") == {"files": 1, "bytes": 5}
    assert "## ketch\n\nhi" in cli("session", "show").out


def test_init_overwrites_and_hides_nothing(agent, cli):
    agent.write("AGENTS.md", "mine")
    first = cli("init", "--json")
    assert first["kept"] == ["AGENTS.md"]
    assert not (agent.project / "KETCH.md").exists()
    assert cli("config", "show").err == ""
    schema = json.loads((agent.project / ".ketch/settings.schema.json").read_text())
    assert schema == cli("config", "schema", "--json")
    edited = [agent.write(name, "edited") for name in first["created"]]
    assert cli("init", "--json")["created"] == []
    assert {path.read_text() for path in edited} == {"edited"}


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("sesion list", "`ketch session list`"),
        ("docter", "`ketch doctor`"),
        ("undo", "`ketch session undo`"),
        ("--model opus config show", "`ketch config show`"),
        ("config", "Name an action: show, get, set, schema."),
    ],
)
def test_a_mistyped_subcommand_is_not_sent_to_the_model(agent, cli, typed, advice):
    assert advice in cli(*typed.split(), code=2).err
    assert agent.model.requests == []


@pytest.mark.parametrize("typed", ["-p undo", "undo that", "help me", "configure nginx", "test"])
def test_a_short_prompt_is_still_a_prompt(agent, cli, model, monkeypatch, typed):
    monkeypatch.setattr(sys, "stdin", None)
    model.script("Done.")
    assert cli(*typed.split()).out == "Done.\n"


def test_a_command_of_the_terminal_ui_says_so_elsewhere(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    assert "/theme needs the terminal UI" in cli("-p", "/theme", code=2).err
    assert "Did you mean /cost?" in cli("-p", "/cots", code=2).err


def test_help_is_a_word_too(cli):
    assert cli("help").out == cli("--help").out
    assert "\nTake back the last turn" in cli("help", "session", "undo").out


def test_explain_needs_no_model_runs_no_hook_and_obeys_the_agent(agent, cli, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name)
    agent.settings(agent="explore", hooks={"SessionStart": [{"hooks": [{"command": "touch a"}]}]})
    report = cli("permissions", "explain", "Edit", "a.py", "--json")
    assert (report["behavior"], "explore" in report["reason"]) == ("deny", True)
    assert [path.name for path in agent.home.iterdir()] == ["settings.json"]
    assert not (agent.project / "a").exists()


def test_doctor_reports_every_fault_and_makes_no_request(agent, cli):
    healthy = cli("doctor").out
    assert "key from ANTHROPIC_API_KEY" in healthy and KEY not in healthy
    agent.write(agent.home / "settings.json", "{")
    agent.write(agent.home / "ketch.db", "not a database " * 100)
    findings = cli("doctor", "--json", code=1)
    assert [each["name"] for each in findings if each["status"] == "fail"] == ["settings", "ledger"]
    assert agent.model.requests == []


def details(findings):
    return {(each["status"], each["name"]): each["detail"] for each in findings}


def test_doctor_knows_what_other_vendors_agents_and_a_fleet_need(agent, cli, monkeypatch):
    agent.write(agent.home / "agents/cc.md", "---\nprovider: claude_code\ntransport: tmux\n---\n")
    agent.write(agent.home / "agents/own.md", "---\nprovider: acp\ncommand: bin/own acp\n---\n")
    agent.write("bin/own", "").chmod(0o755)
    agent.settings(fleet={"address": "127.0.0.1:1", "apiKey": "$FLEET_LOGIN"})
    monkeypatch.setenv("PATH", str(agent.project))

    found = details(cli("doctor", "--json", code=1))

    assert found["warn", "other agents"] == "cc needs claude, which is missing."
    assert found["ok", "other agents"] == f"own runs {agent.project}/bin/own"
    assert found["fail", "tmux"] == "Missing, and needed by the agent cc."
    assert "$FLEET_LOGIN" in found["fail", "fleet"]


def test_doctor_names_a_job_that_nothing_runs_and_settings_that_await_an_import(agent, cli):
    add_overdue(agent)
    agent.write(".claude/settings.json", {"permissions": {"deny": ["Bash(curl *)"]}})
    found = details(cli("doctor", "--json"))
    assert "ketch cron daemon" in found["warn", "schedules"]
    assert "would bring 1 setting " in found["warn", "import"]
    cli("import", "--yes")
    assert ("warn", "import") not in details(cli("doctor", "--json"))
