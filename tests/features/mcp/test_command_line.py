import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.model import call

from ketch.config import jsonc
from ketch.config.jsonc import without_member
from ketch.errors import UsageError
from ketch.frontends.cli import mcp_command


@pytest.fixture
def mcp(agent, monkeypatch, capfd):
    """Runs `ketch mcp` in this process, and gives what it printed."""
    monkeypatch.chdir(agent.project)

    def run(*arguments):
        mcp_command.main(list(arguments))
        return "".join(capfd.readouterr())

    return run


def test_add_check_and_remove_keep_the_rest_of_the_file(agent, odd, mcp):
    before = '{\r\n  "mcpServers": {\r\n    // mine\r\n    "gone": {"command": "gone"}\r\n  }\r\n}'
    file = agent.write(agent.home / "settings.json", before)
    command = [odd()["command"], *odd("--json")["args"]]
    added = agent.run(
        "--cwd", ".", "mcp", "add", "-s", "user", "-e", "A=b=c", "odd", "--", *command
    )
    assert added.returncode == 0, added.stderr
    saved = jsonc.parse(file.read_text(), "").value["mcpServers"]["odd"]
    assert saved == odd("--json", env={"A": "b=c"})
    gone, found = json.loads(mcp("list", "--check", "--json"))
    assert (gone["state"], found["state"], found["scope"]) == ("failed", "connected", "user")
    assert "8 tools" in mcp("list")
    assert "mcp__odd__say" in mcp("get", "odd")
    mcp("remove", "odd")
    assert file.read_bytes().decode() == before


@pytest.mark.parametrize("scope", ["local", "project"])
def test_ones_own_servers_need_no_trust(agent, mcp, scope):
    for name in ("a", "b"):
        mcp("add", name, "https://example.com/mcp", "-H", "X-Key: ${KEY}", "--scope", scope)
    mcp("remove", "a")
    (row,) = json.loads(mcp("list", "--json"))
    assert (row["name"], row["scope"], row["transport"]) == ("b", scope, "http")
    assert (agent.project / ".ketch/.gitignore").exists() == (scope == "local")


@pytest.mark.parametrize("path", ["/sse", "/sse/", "/sse?team=a"])
def test_add_guesses_the_transport_as_a_settings_file_does(mcp, path):
    mcp("add", "a", f"https://example.com{path}")
    assert json.loads(mcp("list", "--json"))[0]["transport"] == "sse"


def test_a_local_server_is_kept_out_of_git_beside_what_is_ignored_already(agent, mcp):
    ignore_file = agent.write(".ketch/.gitignore", "notes")
    for name in ("a", "b"):
        mcp("add", name, "https://example.com/mcp", "--scope", "local")
    assert ignore_file.read_text() == "notes\nsettings.local.json\n"


def test_adding_a_server_does_not_trust_the_others(agent, mcp):
    agent.write(".mcp.json", {"mcpServers": {"theirs": {"command": "theirs"}}})
    assert "ketch trust" in mcp("add-json", "-s", "project", "mine", '{"command": "mine"}')
    mcp("remove", "mine")
    assert "There are no MCP servers" in mcp("list")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("add a", "Give a URL"),
        ("add a npx -y b", "after `--`"),
        ("add a -e B c", "KEY=VALUE"),
        ("add -t http a b", "URL"),
        ("add https://example.com b", "name comes first"),
        ("add both b", "already has both"),
        ('add-json a {"command":1}', "Not saved"),
        ("add-json a []", "is an object"),
        ("remove a", "no MCP server a"),
        ("remove both", "local and user"),
        ("login both", "has no sign-in"),
    ],
)
def test_mistakes_are_named(mcp, arguments, complaint):
    mcp("add", "both", "program")
    mcp("add", "-s", "user", "both", "program")
    with pytest.raises(UsageError, match=complaint):
        mcp(*arguments.split())


@given(
    st.lists(st.sampled_from(["", " ", "\n", "\r\n  ", "/*,*/", "//,\n"]), min_size=7, max_size=7),
    st.sampled_from("abc"),
    st.sampled_from(["", ","]),
)
def test_removing_a_member_keeps_the_others_and_the_comments(gaps, name, last_comma):
    pieces = ["{", '"a": {}', ",", '"b": [1]', ",", '"c": 2', last_comma]
    text = "".join(piece + gap for piece, gap in zip(pieces, gaps, strict=True)) + "}"
    root = jsonc.parse(text, "")
    after = without_member(text, root, name)
    assert jsonc.parse(after, "").value == {k: v for k, v in root.value.items() if k != name}
    assert after.count("/") == text.count("/")


def test_secrets_are_masked_wherever_settings_are_shown(agent, mcp):
    arguments = ["--api-key", "hush", "--token=hush", "-H", "X-Any: hush", "Authorization: hush"]
    arguments += [
        "postgres://me:hush@db/x",
        "ghp_hush0123456789abcdefgh",
        "${A:-hush}",
        "--port=80",
    ]
    program = {"command": "p", "args": arguments, "env": {"A": "hush", "B": "${B}"}}
    web = {
        "url": "https://example.com/s/hush0123456789abcdef/mcp?key=hush",
        "headers": {"X-Any": "hush", "Authorization": "Bearer ${T}"},
        "oauth": {"clientId": "me", "clientSecret": "hush"},
    }
    servers = {"program": program | {"disabled": True}, "web": web | {"disabled": True}}
    agent.settings(mcpServers=servers)
    (context,) = agent.tools(call("Context", scope="settings"))
    shown = agent.run("config", "show").stdout
    for text in (shown, context.text, mcp("list", "--json")):
        assert "hush" not in text
        assert "--port=80" in text
    assert "Bearer ${T}" in shown
