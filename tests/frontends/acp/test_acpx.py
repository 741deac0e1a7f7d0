"""`ketch acp`, driven by a client from elsewhere."""

import json
import shlex
import subprocess

import pytest
from support.driver import COMMAND, REPOSITORY, require_program
from support.model import call

pytestmark = pytest.mark.slow

NODE = REPOSITORY / ".tools/node/bin/node"
ACPX = REPOSITORY / ".tools/acpx/node_modules/.bin/acpx"


def test_acpx_completes_a_task_with_an_approval(agent, model, project, cleared_environment):
    require_program(str(NODE))
    require_program(str(ACPX))
    path = agent.write("a.txt", "café\r\nold\r\n".encode("cp1252"))
    agent.write(".ketch/agents/pirate.md", "---\ndescription: Sails\n---\nTalk like a pirate.")
    edit = call("Edit", file_path="a.txt", old_string="old", new_string="new")
    model.script([edit, call("Write", file_path="b.txt", content="no")], "Renewed.")
    flags = ["--model", "haiku", "--agent", "pirate", "--disallowed-tools", "Write(b.txt)"]
    command = shlex.join([COMMAND, "acp", "--trust", "--bare", *flags])
    done = subprocess.run(
        [NODE, ACPX, "--agent", command, "--approve-all", "--format", "json", "exec", "Renew it"],
        cwd=project,
        env=cleared_environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=100,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    messages = [json.loads(line) for line in done.stdout.splitlines()]
    assert [each.get("method") for each in messages].count("session/request_permission") == 1
    assert {"stopReason": "end_turn"} in [each.get("result") for each in messages]
    assert path.read_bytes() == "café\r\nnew\r\n".encode("cp1252")
    assert not (project / "b.txt").exists()
    assert "haiku" in model.last.model and "like a pirate" in model.last.system
