import json
import subprocess
import sys

from support.model import call

LIBRARY = "def tax(amount):\n    return amount\n\ndef total():\n    return tax(1)\n"
UNGUARDED_SCRIPT = """
import asyncio, ketch
print("started")
async def main():
    async with ketch.Session() as session:
        async for event in session.prompt("go"):
            if isinstance(event, ketch.events.ToolFinished):
                print(event)
asyncio.run(main())
"""


def test_the_command_runs_nothing_of_the_repository_and_shows_nothing_denied(agent):
    agent.write("src/lib.py", LIBRARY)
    agent.write("vault/keys.py", "from src.lib import tax\ntax(2)\n")
    trap = f"open({str(agent.project / 'ran')!r}, 'w')\n"
    for name in ("msgspec.py", "sitecustomize.py", "ketch/__init__.py"):
        agent.write(name, trap)
    subprocess.run(["git", "config", "core.fsmonitor", "touch ran"], cwd=agent.project, check=True)
    with (
        agent.start("code", "impact", "tax", "1") as one,
        agent.start("code", "refs", "tax") as two,
    ):
        assert all("vault/keys.py" in each.communicate()[0] for each in (one, two))
    agent.settings(denyPaths=["vault"])
    done = agent.run("code", "refs", "--json", "tax", cwd=agent.project / "src")
    answer = json.loads(done.stdout)
    assert answer["rows"] == [
        {"path": "lib.py", "line": 5, "kind": "call", "name": "total", "text": "return tax(1)"}
    ]
    assert answer["notes"] == ["References are matched by name."]
    assert not (agent.project / "ran").exists()


def test_the_command_tells_misuse_from_failure(agent):
    misused, failed = agent.run("code", "trace", "f", "99"), agent.run("code", "context", "f")
    assert (misused.returncode, failed.returncode) == (2, 1)
    assert "from 1 to 10" in misused.stderr
    assert "No definition of f" in failed.stderr


def test_the_tool_sees_the_agents_edits_and_keeps_secrets(agent):
    key = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    agent.write("lib.py", f"def send(): ...\nsend({'1, ' * 30}'{key}', 2)\n")
    agent.write("vault/keys.py", "def send_keys(): ...\n")
    agent.settings(denyPaths=["vault"])
    refs, _, search, denied = agent.tools(
        call("Gateway", op="call", name="Code", args={"op": "refs", "name": "send"}),
        call("Write", file_path="more.py", content="def send_more(): ...\n"),
        call("Code", op="search", name="send"),
        call("Code", op="outline", path="vault/keys.py"),
        permission_mode="acceptEdits",
    )
    assert "lib.py:2 send(1," in refs.text
    assert "ghp_" not in refs.text
    assert search.text == "lib.py:1 function send()\nmore.py:1 function send_more()"
    assert denied.is_error
    assert "send_keys" not in denied.text


def test_a_script_without_a_main_guard_runs_once(agent, model):
    for number in range(20):
        agent.write(f"m{number}.py", LIBRARY)
    model.script(call("Code", op="structure", limit=1), "done")
    script = agent.write("script.py", UNGUARDED_SCRIPT)
    done = subprocess.run(
        [sys.executable, script], cwd=agent.project, capture_output=True, text=True
    )
    assert done.stdout.count("started") == 1, done.stderr
    assert "21 files" in done.stdout


def test_a_query_loads_no_event_loop(agent, monkeypatch):
    agent.write("cart.py", "def total(): ...\n")
    assert "total" in agent.run("code", "search", "total").stdout
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imported = agent.run("code", "search", "total").stderr
    assert "ketch.features.code" in imported and "asyncio" not in imported
