import json
import os
import shlex
import subprocess
import sys

import pytest
from support.model import call

from ketch.events import Notice, ToolFinished

NO_SERVER = "No language server for .x files. The user can set lspServers."


def ask(agent, *before, path="a.x", **options):
    """The answer to a hover that is asked twice, and the warnings."""
    agent.write(path, "word\n")
    hovers = [call("LSP", op="hover", path=path, line=1, column=1) for _ in range(2)]
    events = agent.turn(*before, *hovers, "done", **options)
    answer = [each.text for each in events if isinstance(each, ToolFinished)][-1]
    return answer, [each.text for each in events if isinstance(each, Notice)]


@pytest.fixture
def install(agent, small):
    """Puts the small server somewhere under another name."""

    def as_program(path):
        given = small.definition()
        line = shlex.join([f"SERVER_LOG={given['env']['SERVER_LOG']}", given["command"]])
        agent.write(path, f"#!/bin/sh\nexec env {line} {shlex.join(given['args'])}\n").chmod(0o755)

    return as_program


def test_a_plugin_file_in_claude_codes_form(agent, small):
    definition = small.definition(extensions=[], extensionToLanguage={".x": "ex"}, maxRestarts=3)
    text = f"\ufeff// mine\r\n{json.dumps({'small': definition})}"
    agent.write(agent.home / "plugins/x.lsp.json", text)
    assert ask(agent) == ("<word>", [])
    assert small.received("textDocument/didOpen")[0]["params"]["textDocument"]["languageId"] == "ex"
    assert ask(agent, bare=True) == (NO_SERVER, [])


def test_settings_win_over_plugin_files(agent, small):
    agent.write(agent.home / "plugins/x.lsp.json", {"other": small.definition("dead")})
    small.configure()
    assert ask(agent) == ("<word>", [])


def test_a_projects_plugin_file_counts_only_as_it_was_trusted(agent, small):
    file = agent.write(".ketch/plugins/x.lsp.json", {"small": small.definition()})
    assert ask(agent)[0] == NO_SERVER
    assert ask(agent, trust=True) == ("<word>", [])

    def tamper(_request):
        agent.write(file, {"small": small.definition("dead")})
        return call("Glob", pattern="*")

    answer, warnings = ask(agent, tamper, trust=True)
    assert answer == NO_SERVER
    assert warnings == [f"{file} changed after this session checked its trust. It is skipped."]


def test_each_mistake_is_named_once_and_the_rest_still_works(agent, small):
    files = {
        "a": '{"a": ',
        "b": {"command": "b"},
        "c": {"c": {"command": "c", "args": "serve"}, "small": small.definition()},
        "d": {"d": {"command": "d", "extension": [".d"]}},
    }
    for name, content in files.items():
        agent.write(agent.home / f"plugins/{name}.lsp.json", content)
    answer, warnings = ask(agent)
    causes = ["line 1: expected a value", "servers by name", "$.args", "Did you mean", "d needs"]
    assert answer == "<word>"
    assert [(cause in text) for cause, text in zip(causes, warnings, strict=True)] == [True] * 5


def test_a_missing_program_is_named(agent):
    agent.settings(lspServers={"gone": {"command": "no-such-server", "extensions": ["X"]}})
    problem = "The language server gone cannot start: no-such-server was not found."
    assert ask(agent) == (problem, [problem])


def test_well_known_servers_can_be_switched_off(agent, install, monkeypatch, tmp_path):
    install(tmp_path / "bin/zls")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    assert ask(agent, path="a.zig")[0].startswith("No language server for .zig files.")
    monkeypatch.delenv("KETCH_NO_LSP")
    assert ask(agent, path="a.zig") == ("<word>", [])
    agent.settings(lspServers={"zls": {"command": "zls", "disabled": True}})
    assert ask(agent, path="a.zig") == ("Language servers are switched off for .zig files.", [])


def test_relative_path_entries_are_never_used(agent, small, install, monkeypatch):
    install("own-server")
    monkeypatch.chdir(agent.project)
    monkeypatch.setenv("PATH", ".:", prepend=os.pathsep)
    agent.settings(lspServers={"own": {"command": "own-server", "extensions": [".x"]}})
    assert "own-server was not found" in ask(agent)[0]

    agent.settings(lspServers={"own": {"command": "./own-server", "extensions": [".x"]}})
    assert "`ketch trust`" in ask(agent, permission_mode="default")[0]
    assert ask(agent, permission_mode="default", trust=True)[0] == "<word>"
    (started,) = small.received("started")
    assert all(entry.startswith("/") for entry in started["path"].split(os.pathsep))


def test_an_edit_without_a_server_loads_no_client(agent, model):
    model.script(call("Write", file_path="a.py", content="x = 1\n"), "done")
    program = (
        "import asyncio, sys, ketch\n"
        "async def main():\n"
        "    async with ketch.Session(permission_mode='bypassPermissions') as session:\n"
        "        [event async for event in session.prompt('go')]\n"
        "asyncio.run(main())\n"
        "print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=agent.project, capture_output=True)
    loaded = done.stdout.decode().split()
    assert "ketch.features.lsp.catalog" in loaded, done.stderr
    assert not {"pygls", "lsprotocol", "ketch.features.lsp.pool"} & set(loaded)
