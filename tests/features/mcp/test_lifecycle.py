import asyncio
import json
import os
import subprocess

import pytest
from support.model import call
from support.slash import finish, play

from ketch.events import Notice, ToolFinished
from ketch.features.mcp import connection, process, server, serverlog

FIND = call("Gateway", op="find", query="odd")


def started(agent):
    file = agent.project / "started"
    return file.read_text().split() if file.exists() else []


def alive(pids):
    listed = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True)
    return [state for state in listed.stdout.split() if not state.startswith(b"Z")]


def of_type(kind, events):
    return [event.text for event in events if isinstance(event, kind)]


def test_a_short_run_neither_imports_the_sdk_nor_starts_a_server(agent, model, odd, monkeypatch):
    agent.settings(mcpServers={"odd": odd("silent")})
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    model.script(call("Bash", command="true"), "hello")
    done = agent.run("run", "go", "--yolo")
    assert done.stdout == "hello\n"
    assert "ketch.features.mcp.server" in done.stderr
    assert "mcp_types" not in done.stderr
    assert started(agent) == []


def test_a_run_that_ends_during_the_import_leaves_no_process(agent, model, odd):
    agent.settings(mcpServers={"odd": odd("silent")})
    os.mkfifo(agent.project / "hanging")
    model.script(FIND)
    with agent.start("run", "go") as run:
        (agent.project / "hanging").read_text()
        run.terminate()
        assert "Traceback" not in run.communicate(timeout=30)[1]
    assert len(started(agent)) == 2
    assert alive(started(agent)) == []


def test_with_a_person_there_it_starts_after_the_first_reply(agent, model, odd):
    agent.settings(mcpServers={"odd": odd()})
    model.script(lambda _request: f"Started: {started(agent)}", "done")

    async def run():
        async with agent.session(interactive=True) as session:
            await finish(session, "go")
            async with asyncio.timeout(30):
                while "connected" not in (await finish(session, "/mcp")).text:
                    await asyncio.sleep(0)
            await finish(session, "again")

    asyncio.run(run())
    assert model.last.every("assistant") == ["Started: []"]
    assert "mcp__odd__*: say, look" in model.last.user_text


def test_a_known_server_starts_only_when_it_is_used(agent, odd):
    agent.settings(mcpServers={"odd": odd()})
    agent.tools(FIND)
    (found,) = agent.tools(FIND)
    assert "mcp__odd__say" in found.text
    assert len(started(agent)) == 1
    assert agent.tools(call("mcp__odd__say"))[0].text == "say"
    assert len(started(agent)) == 2
    agent.settings(mcpServers={"odd": odd("another definition")})
    agent.tools(FIND)
    assert len(started(agent)) == 3
    assert alive(started(agent)) == []


def test_a_damaged_cache_is_replaced(agent, odd):
    agent.settings(mcpServers={"odd": odd()})
    agent.tools(FIND)
    (file,) = (agent.home / "cache/mcp").iterdir()
    file.write_bytes(b'{"listing": "\xff')
    assert "mcp__odd__say" in agent.tools(FIND)[0].text
    assert json.loads(file.read_text())["listing"]["tools"]


def test_a_silent_server_is_waited_for_once(agent, odd, monkeypatch):
    agent.settings(mcpServers={"odd": odd("silent")})
    monkeypatch.setattr(server, "PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(process, "_GRACE_SECONDS", 0.1)

    events = agent.turn(FIND, FIND, "done")
    assert ["still starting" in text for text in of_type(ToolFinished, events)] == [True, True]
    assert len(of_type(Notice, events)) == 1
    monkeypatch.setattr(connection, "START_SECONDS", 0.3)
    monkeypatch.setattr(connection.Connection, "wait", None)  # a later session does not wait
    found, waited = agent.tools(FIND, call("mcp__odd__connect"))
    assert "mcp__odd__connect" in found.text
    assert "did not answer within 0.3 seconds" in waited.text
    assert alive(started(agent)) == []


def test_a_search_for_something_else_hardly_waits(agent, odd, monkeypatch):
    agent.settings(mcpServers={"odd-mcp": odd("silent")})
    monkeypatch.setattr(server, "PATIENCE_SECONDS", 1000)
    monkeypatch.setattr(process, "_GRACE_SECONDS", 0.1)
    monkeypatch.setattr(server, "GLANCE_SECONDS", 0.05)
    events = agent.turn(call("Gateway", op="find", query="mcp tool for csv"), "done")
    assert "Data: " in of_type(ToolFinished, events)[0]
    assert of_type(Notice, events) == []
    assert "mcp__odd-mcp__*: connect" in agent.model.last.raw_body.decode()


def test_a_server_that_a_search_gave_up_on_is_awaited_when_it_is_named(agent, odd, monkeypatch):
    gate = agent.project / "gate"
    os.mkfifo(gate)
    held = ["-c", f'read -r _ < {gate}; exec "$@"', "sh", odd()["command"], *odd()["args"]]
    agent.settings(mcpServers={"odd": {"command": "sh", "args": held}})
    monkeypatch.setattr(server, "GLANCE_SECONDS", 0.01)
    monkeypatch.setattr(server, "PATIENCE_SECONDS", 1000)

    def once_it_may_start(_request):
        gate.write_text("go\n")
        return call("mcp__odd__say")

    missed, called = agent.tools(call("Gateway", op="find", query="say"), once_it_may_start)
    assert "mcp__odd__say" not in missed.text
    assert called.text == "say"


@pytest.mark.parametrize(("hours", "is_awaited"), [(1, False), (25, True)])
def test_a_slow_server_gets_another_chance_after_a_day(agent, odd, hours, is_awaited):
    agent.settings(mcpServers={"odd": odd()})
    agent.tools(FIND)
    (file,) = (agent.home / "cache/mcp").iterdir()
    saved_at = json.loads(file.read_text())["saved_at"] - hours * 3600
    file.write_text(json.dumps({"listing": None, "saved_at": saved_at, "waited": 1000}))
    assert ("mcp__odd__say" in agent.tools(FIND)[0].text) == is_awaited


def test_a_server_that_dies_fails_the_call_and_is_restarted(agent, odd):
    agent.settings(mcpServers={"odd": odd()})
    names = ["die", "say", "die", "say"]
    events = agent.turn(*(call(f"mcp__odd__{name}") for name in names), "done")
    cause = "MCP server odd: It ended with exit code 3: fatal error: out of cheese."
    results = of_type(ToolFinished, events)
    assert results[0].startswith(cause)
    assert results[1::2] == ["say", "say"]
    assert of_type(Notice, events) == [f"{cause} Log: {agent.home}/logs/mcp-odd.log"]


@pytest.mark.parametrize(
    ("definition", "cause"),
    [
        ({"command": "no-such-program"}, "Cannot run no-such-program: No such file"),
        ({"command": "npx -y some-server"}, 'Put its arguments in "args"'),
        ({"command": "sh", "cwd": "gone"}, "Cannot enter the folder"),
        ({"command": "sh", "args": ["-c", "echo no key >&2; exit 2"]}, "exit code 2: no key."),
        ({"command": "sh", "args": ["a\0"]}, "Cannot run sh"),
        ({"command": "sh", "env": {"A": "${NOT_SET}"}}, "needs NOT_SET"),
        ({"url": "example"}, "starts with http://"),
        ({"url": "http://127.0.0.1/", "headers": {"A": "b\nc: d"}}, "one line of ASCII"),
        ({}, 'needs a "command"'),
    ],
)
def test_a_server_that_cannot_start_is_named_once(agent, definition, cause):
    agent.settings(mcpServers={"odd": definition})
    events = agent.turn(FIND, call("mcp__odd__connect"), "done")
    (notice,) = of_type(Notice, events)
    assert cause in notice
    assert [cause in text for text in of_type(ToolFinished, events)] == [True, True]


def test_noise_goes_to_a_bounded_log_without_secrets(agent, odd, capfd):
    agent.settings(mcpServers={"odd": odd("chatty", env={"MY_TOKEN": "plain-words-in-a-row"})})
    events = agent.turn(call("mcp__odd__say"), "done")
    assert (of_type(ToolFinished, events), of_type(Notice, events)) == (["say"], [])
    log = agent.home / "logs/mcp-odd.log"
    assert log.stat().st_size <= serverlog.MAX_BYTES
    assert log.stat().st_mode & 0o777 == 0o600
    text = log.read_text()
    assert all(noise in text for noise in ("a long story", "Listening!", '{"level": 30}'))
    assert "plain-words" not in text
    assert capfd.readouterr().err == ""


def test_a_message_over_the_limit_ends_the_server(agent, odd, monkeypatch):
    monkeypatch.setattr(process, "MAX_MESSAGE_BYTES", 2000)
    agent.settings(mcpServers={"odd": odd()})
    large = {"content": [{"type": "text", "text": "x" * 3000}]}
    failed, after = agent.tools(call("mcp__odd__say", result=large), call("mcp__odd__say"))
    assert "a message of over 2 KB" in failed.text
    assert after.text == "say"


def test_a_call_that_times_out_is_cancelled_at_the_server(agent, odd):
    agent.settings(mcpServers={"odd": odd(timeout=0.05)})
    (late,) = agent.tools(call("mcp__odd__hang"))
    assert "timeout of 0.05 seconds" in late.text
    assert "notifications/cancelled" in (agent.project / "notified").read_text()


def test_an_interrupt_cancels_the_call_and_keeps_the_server(agent, model, odd):
    agent.settings(mcpServers={"odd": odd()})
    os.mkfifo(agent.project / "hanging")
    model.script(call("mcp__odd__hang"), call("mcp__odd__say"), "done")

    async def run():
        async with agent.session() as session:
            turn = asyncio.create_task(finish(session, "go"))
            await asyncio.to_thread((agent.project / "hanging").read_text)
            session.cancel()
            await turn
            await finish(session, "again")

    asyncio.run(run())
    assert model.last.results[-1] == "say"
    assert "notifications/cancelled" in (agent.project / "notified").read_text()
    assert len(started(agent)) == 1


def test_the_mcp_command(agent, odd):
    assert "no MCP servers" in play(agent, "/mcp")[0].text
    agent.settings(mcpServers={"odd": odd(), "off": odd(disabled=True)})
    lines = ["/mcp", "/mcp odd", "/mcp reconnect odd", "/mcp odf", "/mcp reconnect off"]
    listed, shown, again, unknown, disabled = play(agent, *lines)
    assert [line.split()[:3] for line in listed.text.splitlines()] == [
        ["odd", "user", "not"],
        ["off", "user", "disabled"],
    ]
    assert shown.text == again.text
    assert shown.text.startswith("odd: connected")
    assert len(started(agent)) == 2
    assert "Did you mean" in unknown.error
    assert "disabled" in disabled.error


def test_a_projects_servers_need_trust(agent, odd):
    agent.write(".mcp.json", {"mcpServers": {"odd": odd()}})
    assert "There is no tool" in agent.tools(call("mcp__odd__say"))[0].text
    assert started(agent) == []
    assert agent.tools(call("mcp__odd__say"), trust=True)[0].text == "say"


def test_an_agents_own_servers_come_and_go_with_it(agent, model, odd):
    front_matter = f"description: Says\nmcpServers: {json.dumps({'odd': odd()})}"
    agent.write(agent.home / "agents/sayer.md", f"---\n{front_matter}\n---\nSay it.")
    model.script(*[call("mcp__odd__say"), "done"], *[call("mcp__odd__say"), "done"])
    play(agent, "/agent sayer", "go", "/agent build", "again")
    with_it, without = model.last.results
    assert with_it == "say"
    assert "There is no tool" in without


@pytest.mark.parametrize("kind", ["mcp", "lsp"])
def test_a_server_that_ignores_its_input_ends_when_ketch_is_killed(agent, model, kind):
    os.mkfifo(fifo := agent.project / "fifo")
    script = f"exec 3> {fifo}; sleep 1000 & read -r _; echo asked >&3; wait"
    deaf = {"command": "sh", "args": ["-c", script]}
    if kind == "mcp":
        agent.settings(mcpServers={"odd": deaf})
        model.script(FIND)
    else:
        agent.settings(lspServers={"odd": deaf | {"extensions": [".x"]}})
        model.script(call("LSP", op="diagnostics", path=str(agent.write("a.x", "a"))))

    with agent.start("--yolo", "go") as run, fifo.open() as held:
        assert held.readline() == "asked\n"
        run.kill()
        assert held.read() == ""  # which waits for all that have it open
