import json
import os
import pty
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.driver import COMMAND
from support.model import call
from support.slash import git, play

from ketch.config import layers, trust
from ketch.config.paths import Paths
from ketch.features.importing import masking
from ketch.features.importing.planning import PRODUCTS, make_plan
from ketch.llm import credentials

SECRET = "hunter2hunter2"
HOOKS = {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "exit 2"}]}]}


def paths(agent):
    return Paths.discover(agent.project, os.environ)


def at_home(agent, name, content):
    return agent.write(Path.home() / name, content)


def imported(agent):
    plan = make_plan(paths(agent), os.environ, list(PRODUCTS))
    plan.carry_out()
    assert make_plan(paths(agent), os.environ, list(PRODUCTS)).changes == []
    return plan


def values(file):
    warnings = []
    found = layers.read_file(file, warnings)
    assert warnings == []
    return found


def home_values(agent):
    return values(agent.home / "settings.json")


def lost(plan):
    return [each.what for each in plan.omissions if each.is_restriction]


def test_it_previews_and_changes_nothing_until_told_to(agent):
    at_home(agent, ".claude/settings.json", {"model": "opus[1m]", "statusLine": {"type": "x"}})
    server = {"command": "srv", "env": {"A": SECRET}, "args": ["--api-key", SECRET]}
    at_home(agent, ".claude.json", {"mcpServers": {"s": server}, "history": "x" * 2_000_000})
    preview = agent.run("import")
    assert 'model = "opus"' in preview.stdout
    assert "statusLine: ketch has no such setting" in preview.stdout
    assert not agent.home.exists()
    done = agent.run("import", "claude", "--yes", "--json")
    assert len(json.loads(done.stdout)["changes"]) == 2
    assert SECRET not in preview.stdout + done.stdout
    assert home_values(agent) == {"model": "opus", "mcpServers": {"s": server}}


@pytest.mark.parametrize("answer", ["y", "n"])
def test_a_terminal_is_asked(agent, answer):
    at_home(agent, ".claude/settings.json", {"model": "opus"})
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen([COMMAND, "import"], cwd=agent.project, **streams):
        shown = b""
        while b"[y/N]" not in shown:
            shown += os.read(ours, 4096)
        os.write(ours, f"{answer}\n".encode())
    os.close(ours)
    os.close(theirs)
    assert (agent.home / "settings.json").exists() == (answer == "y")


def test_the_persons_values_and_comments_stay(agent):
    file = agent.write(agent.home / "settings.json", '{\r\n  // mine\r\n  "model": "haiku"\r\n}')
    at_home(agent, ".claude/settings.json", {"model": "opus", "permissions": {"deny": ["Bash"]}})
    at_home(agent, ".claudio/local.json", {"model": "sonnet"})
    plan = imported(agent)
    assert b'// mine\r\n  "model": "haiku"' in file.read_bytes()
    assert home_values(agent) == {"model": "haiku", "permissions": {"deny": ["Bash"]}}
    assert [each.why for each in plan.omissions] == [f"it is already set in {file}"] * 2


@pytest.mark.parametrize(
    ("in_home", "behavior", "rule", "expected"),
    [
        (False, "allow", "Edit(/etc/**)", ["Edit(./etc/**)"]),
        (True, "allow", "Edit(/etc/**)", ["Edit(~/.claude/etc/**)"]),
        (True, "deny", "Read(/etc/x)", ["Read(~/.claude/etc/x)", "Read(/etc/x)"]),
        (False, "allow", "Edit(src/**)", ["Edit(./src/**)"]),
        (False, "allow", "Read(//tmp/{a,b})", [r"Read(//tmp/\{a,b\})"]),
        (False, "allow", "Read($HOME/x)", ["Read(./$HOME/x)"]),
        (False, "allow", "Edit(../x)", []),
        (False, "allow", "NotebookEdit(*.py)", []),
        (False, "allow", "*", []),
        (False, "allow", "bash", []),
        (False, "deny", "Edit", ["Edit(*)"]),
        (False, "ask", "Bash(git push:*)", ["Bash(git push:*)"]),
    ],
)
def test_no_rule_allows_more_than_it_did(agent, in_home, behavior, rule, expected):
    root = Path.home() if in_home else agent.project
    agent.write(root / ".claude/settings.json", {"permissions": {behavior: [rule]}})
    plan = imported(agent)
    found = values((agent.home if in_home else agent.project / ".ketch") / "settings.json")
    assert found.get("permissions", {}).get(behavior, []) == expected
    assert bool(plan.omissions) == (not expected)


def test_an_imported_allow_rule_does_not_beat_the_persons_deny_rule(agent):
    agent.settings(permissionRules=[{"tool": "Bash", "pattern": "touch b", "behavior": "deny"}])
    at_home(agent, ".claude/settings.json", {"permissions": {"allow": ["Bash(touch:*)"]}})
    imported(agent)
    steps = (call("Bash", command=f"touch {name}") for name in "ab")
    results = agent.tools(*steps, permission_mode="default", settings={"sandbox": "off"})
    assert [each.is_error for each in results] == [False, True]


def test_claudios_exceptions_stay_before_the_rule_that_they_except_from(agent):
    rules = [
        {"tool": "Write", "pattern": "/tmp/*", "behavior": "allow"},
        {"tool": "Bash", "pattern": "rm build", "behavior": "allow"},
        {"tool": "Bash", "pattern": "rm *", "behavior": "deny"},
        {"tool": "*", "pattern": "*.env", "behavior": "deny"},
    ]
    at_home(agent, ".claudio/settings.json", {"permissionRules": rules, "maxBudget": 0})
    imported(agent)
    assert home_values(agent) == {
        "permissions": {"allow": ["Write(//tmp/*)", "Bash(rm build)"], "deny": ["*(*.env)"]},
        "permissionRules": [rules[2]],
    }


def test_every_restriction_that_is_lost_is_marked(agent):
    hooks = [{"type": "prompt", "prompt": "Safe?"}, {"command": "x", "if": "Bash(rm *)"}]
    given = {"permissions": {"deny": ["Bash(rm", 7]}, "hooks": {"PreToolUse": [{"hooks": hooks}]}}
    at_home(agent, ".claude/settings.json", given)
    assert len(lost(imported(agent))) == 4


def test_hooks_keep_their_meaning(agent):
    searching = [{"matcher": "^mcp__", "hooks": [{"command": "a", "statusMessage": "..."}]}]
    at_home(agent, ".claude/settings.json", {"hooks": {"PreToolUse": searching}})
    hook = {"command": "echo $CLAUDIO_TOOL_NAME $CLAUDIO_OWN", "timeout": 5000}
    at_home(agent, ".claudio/settings.json", {"hooks": {"Stop": [{"hooks": [hook]}]}})
    agent.write(".claude/settings.json", {"hooks": HOOKS})
    agent.write(".claude/settings.local.json", {"disableAllHooks": True})
    imported(agent)
    assert home_values(agent)["hooks"] == {
        "PreToolUse": [{"matcher": ".*(?:^mcp__).*", "hooks": [{"command": "a"}]}],
        "Stop": [{"hooks": [{"command": "echo $CLAUDIO_TOOL_NAME $CLAUDIO_OWN", "timeout": 5}]}],
    }
    assert not (agent.project / ".ketch").exists()


def test_a_hook_for_a_tool_under_its_old_name_still_guards_it(agent):
    guard = [{"matcher": "Task|MultiEdit|Edit", "hooks": [{"command": "exit 2"}]}]
    at_home(agent, ".claude/settings.json", {"hooks": {"PreToolUse": guard}})
    imported(agent)
    assert home_values(agent)["hooks"]["PreToolUse"][0]["matcher"] == "Agent|Edit"


def test_a_hook_that_would_never_run_is_named(agent):
    groups = [
        {"matcher": each, "hooks": [{"command": "a"}]} for each in ("compact", "resume|clear")
    ]
    at_home(agent, ".claude/settings.json", {"hooks": {"SessionStart": groups}})
    assert [each.what for each in imported(agent).omissions] == ["hooks.SessionStart compact"]
    assert home_values(agent)["hooks"]["SessionStart"] == groups[1:]


def test_a_matcher_that_is_valid_only_in_brackets_is_left_out(agent):
    groups = [{"matcher": "a)(b", "hooks": [{"command": "a"}]}]
    at_home(agent, ".claude/settings.json", {"hooks": {"SessionStart": groups}})
    assert "no regular expression" in imported(agent).omissions[0].why


def test_a_setting_with_a_counterpart_is_brought_or_pointed_to(agent):
    given = {"editorMode": "vim", "autoMemoryEnabled": False, "cleanupPeriodDays": 9, "theme": "x"}
    at_home(agent, ".claude/settings.json", given)
    at_home(agent, ".claudio/settings.json", {"advisor": {"a": 1}})
    reasons = {each.what: each.why for each in imported(agent).omissions}
    assert home_values(agent) == {"vimMode": True, "autoMemoryExtract": False}
    assert "retentionDays" in reasons["cleanupPeriodDays"]
    assert "ketch config set theme" in reasons["theme"]
    assert "ketch config set advisor" in reasons["advisor"]


def test_a_projects_hooks_wait_for_trust_even_in_a_trusted_project(agent):
    trust.grant(paths(agent), [])
    agent.write(".claude/settings.json", {"hooks": HOOKS})
    assert imported(agent).awaiting_trust == [agent.project / ".ketch/settings.json"]
    assert layers.load(paths(agent), {}, {}).settings.hooks == {}
    assert agent.tools(call("Bash", command="true"), trust=True)[0].is_error


def test_a_project_cannot_reach_home_through_a_link(agent):
    agent.settings()
    agent.write(".claude/settings.json", {"hooks": HOOKS})
    (agent.project / ".ketch").mkdir()
    (agent.project / ".ketch/settings.json").symlink_to(agent.home / "settings.json")
    assert "through a link" in imported(agent).problems[0]
    assert home_values(agent) == {}


def test_secrets_and_private_servers_go_to_the_file_that_git_ignores(agent):
    providers = {"a": {"apiKey": SECRET}, "b": {"apiKey": "$B_KEY"}}
    agent.write(".claudio/settings.json", {"providers": providers})
    entry = {"mcpServers": {"db": {"command": "db"}}, "disabledMcpjsonServers": ["off"]}
    at_home(agent, ".claude.json", {"projects": {str(agent.project): entry, "/other": entry}})
    plan = imported(agent)
    local = agent.project / ".ketch/settings.local.json"
    assert values(local.with_name("settings.json")) == {"providers": {"b": providers["b"]}}
    assert values(local) == {
        "providers": {"a": providers["a"]},
        "mcpServers": {"db": {"command": "db"}, "off": {"disabled": True}},
    }
    assert local.stat().st_mode & 0o077 == 0
    assert git(agent, "check-ignore", local)
    assert "1 other project" in plan.omissions[0].what


def test_a_local_file_that_git_tracks_gets_no_secret(agent):
    local = agent.write(".ketch/settings.local.json", "{}")
    git(agent, "add", local)
    agent.write(".claudio/settings.json", {"providers": {"a": {"apiKey": SECRET}}})
    assert "git tracks" in imported(agent).omissions[0].why
    assert local.read_text() == "{}"


def test_io_and_its_keys_but_no_subscription_token(agent):
    config = """
        provider.default = "opencode_go"
        provider.opencode_go = {model = "m", api_key_env = "MINE"}
        provider.anthropic = {base_url = "https://api.anthropic.com/v1"}
        provider.openai = {base_url = "http://127.0.0.1:9/v1"}
        session = {auto_compact = false}
        permissions = {default = "prompt", allowed_commands = ["ls"], denied_commands = ["rm"]}
    """
    at_home(agent, ".io/config.toml", config)
    at_home(agent, ".io/keys.toml", f'anthropic = "sk-ant-oat01-abc"\nopenai = "{SECRET}"')
    imported(agent)
    assert home_values(agent) == {
        "model": "opencode-go/m",
        "providers": {
            "opencode-go": {"apiKey": "$MINE"},
            "openai": {"apiBase": "http://127.0.0.1:9/v1"},
        },
        "autoCompact": False,
        "permissionMode": "default",
        "permissions": {"allow": ["Bash(ls *)"], "deny": ["Bash(rm *)"]},
    }
    stored = credentials.load(paths(agent)).providers
    assert list(stored) == ["openai"]
    assert stored["openai"].accounts["default"].api_base == "http://127.0.0.1:9/v1"


def test_claudios_filters_and_plugins_come_along(agent):
    own = agent.write(agent.home / "filters.toml", "# mine\n[filters.a]\nmatch_command = 'a'")
    theirs = "schema_version = 1\n[filters.b]\nmatch_command = 'b'\n"
    at_home(agent, ".config/claudio/filters.toml", theirs)
    at_home(agent, ".claudio/plugins/greet.sh", "#!/bin/sh\necho Hello").chmod(0o755)
    imported(agent)
    assert own.read_text().endswith("'a'\n\n[filters.b]\nmatch_command = 'b'\n")
    assert play(agent, "/greet")[0].text == "Hello"


def test_a_broken_file_is_named_and_the_rest_goes_on(agent):
    broken = at_home(agent, ".claude/settings.json", '{"model": ')
    at_home(agent, ".claudio/settings.json", {"effortLevel": "huge", "outputFilter": False})
    plan = imported(agent)
    assert [problem.split(",")[0] for problem in plan.problems] == [str(broken)]
    assert "Expected one of" in plan.omissions[0].why
    assert home_values(agent) == {"outputFilter": False}


def test_a_file_that_changed_after_the_preview_is_left_alone(agent):
    at_home(agent, ".claude/settings.json", {"model": "opus"})
    plan = make_plan(paths(agent), os.environ, ["claude"])
    agent.settings(model="haiku")
    plan.carry_out()
    assert "changed since the preview" in plan.problems[0]
    assert home_values(agent) == {"model": "haiku"}


@pytest.mark.parametrize(
    "value",
    [
        {"headers": {"X": SECRET}},
        {"args": [f"postgres://me:{SECRET}@db/x"]},
        {"args": ["--header", f"Authorization: {SECRET}"]},
        {"url": f"https://x.example/s/{SECRET}{SECRET}/mcp"},
        {"command": f"curl -H 'X-Key: {SECRET}' x"},
        f"Bash(TOKEN={SECRET} make:*)",
    ],
)
def test_secrets_are_masked_wherever_they_are(value):
    assert SECRET not in str(masking.masked(value))


KEYS = "permissions allow deny hooks PreToolUse matcher command timeout mcpServers env model url "
KEYS += "permissionRules tool pattern behavior providers snippets sandbox denyPaths defaultMode"
WORDS = st.sampled_from([*KEYS.split(), "Read(/a)", "Edit({)", "Bash", "*", "(", "", "\0"])
DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(WORDS, DOCUMENTS, max_size=6))
def test_any_document_leaves_valid_settings(agent, document):
    (agent.home / "settings.json").unlink(missing_ok=True)
    for name in (".claude/settings.json", ".claude.json", ".claudio/settings.json"):
        at_home(agent, name, document)
    assert imported(agent).problems == []
    assert layers.load(paths(agent), {}, {}).warnings == []
