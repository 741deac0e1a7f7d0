"""`/permissions`, which `ketch permissions` shares."""

from support.model import call
from support.slash import play

from ketch.events import Answer


def test_the_verdict_is_the_one_that_the_tool_itself_gets(agent):
    agent.settings(permissions={"deny": ["WebFetch(domain:example.com)", "Agent(explore)"]})
    expected = {
        "Context": "allow",
        "Memory save": "allow",
        "TaskCreate": "allow",
        "CronList": "allow",
        "CronCreate": "ask",
        "MergeWork ada": "ask",
        "EnterWorktree": "ask",
        "Agent explore": "deny",
        "Agent plan": "allow",
        "WebFetch https://example.com/a": "deny",
        "WebFetch https://example.org": "ask",
        "WebFetch": "Say",
        "mcp__db__query": "ask",
        "bash git status": "allow",
        'Bash "git status"': "allow",
        "Bash 'ls' && rm 'x'": "ask",
    }
    lines = [f"/permissions explain {each}" for each in expected]
    finished = play(agent, *lines, permission_mode="default")
    verdicts = [(each.error or each.text).split()[0] for each in finished]
    assert dict(zip(expected, verdicts, strict=True)) == expected


def test_what_other_vendors_agents_load_is_no_ordinary_file(agent):
    names = ["src/a.py", ".codex/config.toml", ".opencode/plugin/a.js", "opencode.jsonc"]
    lines = [f"/permissions explain Write {name}" for name in names]
    verdicts = [each.text.split()[0] for each in play(agent, *lines, permission_mode="acceptEdits")]
    assert verdicts == ["allow", "ask", "ask", "ask"]


def test_a_misspelt_tool_is_named(agent):
    (finished,) = play(agent, "/permissions explain Reed a.py")
    assert finished.error == "There is no tool Reed here. Did you mean Read?"


def test_the_list_has_what_always_has_just_added(agent, model):
    model.script(call("Bash", command="touch a"), "done")
    before, _, after = play(
        agent,
        *("/permissions", "go", "/permissions"),
        permission_mode="default",
        respond=lambda request: Answer(request.request_id, allow=True, always=True),
    )
    assert before.text == "mode  default\nThere are no rules."
    assert "allow Bash(touch a)" in after.text
