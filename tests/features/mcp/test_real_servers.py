import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.model import call
from support.slash import finish, play

pytestmark = pytest.mark.slow

SERVERS = Path(__file__).parent / "servers"


def gateway(name, /, **arguments):
    return call("Gateway", op="call", name=name, args=arguments)


def test_the_time_server_through_the_installed_command(agent, model):
    server = {"command": str(Path(sys.executable).with_name("mcp-server-time"))}
    config = agent.write("servers.json", {"mcpServers": {"time": server}})
    model.script(
        call("Gateway", op="describe", name="mcp__time__convert_time"),
        gateway(
            "mcp__time__convert_time",
            source_timezone="UTC",
            time="12:00",
            target_timezone="Asia/Tokyo",
        ),
        gateway("mcp__time__get_current_time", timezone="Nowhere/Land"),
        "done",
    )
    done = agent.run("run", "go", "--mcp-config", config, "--allowed-tools", "mcp__time")
    assert done.returncode == 0, done.stderr
    assert "mcp__time__*" in json.dumps(model.requests[0].body["tools"])
    described, converted, refused = model.last.results
    assert "source_timezone" in described
    assert "21:00:00+09:00" in converted
    assert "Nowhere/Land" in refused
    assert "mcp__time__*: get_current_time, convert_time" in model.last.user_text
    model.assert_append_only()


def test_content_resources_and_prompts_of_the_reference_server(agent, model, everything):
    agent.settings(mcpServers={"all": {"command": everything, "args": ["stdio"]}})
    model.script(
        "fine",
        [
            call("mcp__all__get-tiny-image"),
            call("mcp__all__get-structured-content", location="Chicago"),
            call("mcp__all__get-resource-links", count=1),
            call("mcp__all__resources"),
            call("mcp__all__resources", uri="demo://resource/dynamic/text/7"),
        ],
        "done",
    )
    prompted, incomplete, *_, shown = play(
        agent, '/all:args-prompt "San José" New Spain', "/mcp__all__args-prompt", "go", "/mcp all"
    )
    assert prompted.outcome == "done", prompted.error
    assert "San José, New Spain" in model.requests[0].user_text
    assert incomplete.error == "city is missing. Write /all:args-prompt city [state]"
    image, structured, links, listed, resource = model.last.results
    assert "[Image 1]" in image and len(model.last.every("image")) == 1
    assert "temperature" in json.loads(structured)
    assert "[Resource demo://resource/dynamic/" in links
    assert "demo://resource/static/" in listed
    assert "demo://resource/dynamic/text/{resourceId}" in listed
    assert resource.startswith("Resource 7")
    for fact in ("all: connected", "mcp__all__echo", "/all:simple-prompt", "mcp-all.log"):
        assert fact in shown.text


@pytest.mark.parametrize(("mode", "path"), [("streamableHttp", "mcp"), ("sse", "sse")])
def test_the_reference_server_over_http(agent, everything, mode, path):
    script = Path(everything).resolve().parent / "transports" / f"{mode}.js"
    command = ["node", "--require", SERVERS / "loopback.cjs", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:

        def after_its_end(_request):
            server.kill()
            server.wait()
            return call("mcp__web__echo", message="anyone?")

        try:
            port = next(line.split()[1] for line in server.stdout if line.startswith("port "))
            agent.settings(mcpServers={"web": {"url": f"http://127.0.0.1:{port}/{path}"}})
            summed, lost = agent.tools(call("mcp__web__get-sum", a=2, b=3), after_its_end)
        finally:
            server.kill()
    assert summed.text.startswith("The sum of 2 and 3 is 5.")
    assert lost.is_error
    assert "MCP server web: The connection" in lost.text


def test_a_list_change_in_the_generation_without_a_handshake(agent, model):
    server = {"command": sys.executable, "args": [str(SERVERS / "modern.py")]}
    agent.settings(mcpServers={"new": server})
    model.script(call("mcp__new__grow"), "done")

    async def run():
        async with agent.session() as session:
            await finish(session, "go")
            async with asyncio.timeout(30):
                while "mcp__new__fresh" not in (await finish(session, "/mcp new")).text:
                    await asyncio.sleep(0)

    asyncio.run(run())
    assert model.last.results == ["2026-07-28"]
