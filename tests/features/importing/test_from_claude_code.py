"""Import what the real Claude Code has written."""

import json
import subprocess

from support.vendors import isolated, model_type, vendors  # noqa: F401


@isolated("claude")
def test_the_servers_that_claude_code_saved_arrive_in_their_scopes(agent, vendors):  # noqa: F811
    def claude_adds(*words):
        command = ["claude", "mcp", "add", *words]
        subprocess.run(command, cwd=agent.project, check=True, capture_output=True, timeout=60)

    url = "http://127.0.0.1:9/mcp"
    claude_adds("mine", "-e", "TOKEN=hunter2hunter2", "--", "srv", "--port", "1")
    claude_adds("-s", "user", "-t", "http", "docs", url, "-H", "Authorization: Bearer ${T}")
    claude_adds("-s", "user", "-t", "http", "own", url, "--client-id", "c", "--callback-port", "81")
    claude_adds("-s", "project", "shared", "--", "srv")

    done = agent.run("import", "claude", "--yes", "--json")
    assert json.loads(done.stdout)["omitted"] == []
    assert "hunter2" not in done.stdout
    agent.run("trust")
    rows = json.loads(agent.run("mcp", "list", "--json").stdout)
    assert {row["name"]: (row["scope"], row["target"]) for row in rows} == {
        "mine": ("local", "srv --port 1"),
        "docs": ("user", url),
        "own": ("user", url),
        "shared": ("project", "srv"),
    }
    saved = json.loads((agent.home / "settings.json").read_text())["mcpServers"]
    assert saved["docs"]["headers"] == {"Authorization": "Bearer ${T}"}
    assert saved["own"]["oauth"] == {"clientId": "c", "callbackPort": 81}
