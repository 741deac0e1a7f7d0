"""The installed `ketch mcp serve`, as a process."""

import json
import os
import signal
import subprocess

import pytest
from frontends.mcp.serving import client, raw, runs, said
from support.model import call


@pytest.mark.slow
@runs
async def test_the_real_client_hands_off_with_the_flags_given(agent, model):
    model.play("Write.", call("Write", file_path="new.txt", content="made\n"), "Written.")
    flags = ("--permission-mode", "acceptEdits", "--model", "haiku", "--budget", "5")
    async with client(agent, *flags) as ketch:
        assert await said(ketch, "handoff", message="Write.") == "Written."
    assert (agent.project / "new.txt").exists()
    assert all("haiku" in request.body["model"] for request in model.requests)


@pytest.mark.parametrize("ending", ["stdin", pytest.param("signal", marks=pytest.mark.slow)])
def test_garbage_is_answered_and_the_end_leaves_no_process(agent, model, ending):
    os.mkfifo(pipe := agent.project / "alive")
    model.play("Sleep.", call("Bash", command="exec 3>alive; sleep 100"))
    agent.settings(teammateMode="in-process" if ending == "stdin" else "subprocess")
    with raw(agent, "--yolo") as server:
        garbage = [b"\xff\x00 hello", b"[1]", b"[" * 100_000, b"x" * 17_000_000]
        garbage.append(b'{"jsonrpc": "2.0", "id": 7, "method": 3}')
        for line in garbage:
            server.write(line)
        errors = [server.read()["error"] for _ in garbage]
        assert [error["code"] for error in errors] == [-32700, -32600, -32700, -32600, -32600]
        assert "over 16 MB" in errors[3]["message"]
        server.call(1, "handoff", message="Sleep.")
        with pipe.open() as alive:
            if ending == "stdin":
                server.send("tools/list", {}, id=2)
                server.process.stdin.close()
            else:
                server.process.send_signal(signal.SIGTERM)
            assert server.process.wait() == 0
            assert alive.read() == ""  # which returns once the command has gone
        rest = {each["id"]: each for each in map(json.loads, server.process.stdout)}
        assert ending == "signal" or rest[2]["result"]["tools"]
        assert "Traceback" not in server.process.stderr.read()


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], "An MCP client starts"),
        (["--member", "../x"], "a whole session id"),
        (["--member", "0" * 32], "Session 00000000 is no running agent"),
        (["--member", "0" * 32, "--yolo"], "that agent's own model, rights and budget"),
    ],
)
def test_a_wrong_start_is_explained(agent, flags, expected):
    with agent.start("mcp", "serve", *flags, stdin=subprocess.DEVNULL) as process:
        output, errors = process.communicate()
    assert (process.returncode, output) == (2, "")
    assert expected in errors
