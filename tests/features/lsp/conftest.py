import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.driver import require_program

from ketch.features.lsp import edits, server


class SmallServer:
    """Sets up small_server.py, and reads what it received."""

    def __init__(self, agent, log):
        self._agent = agent
        self._log = log

    def definition(self, *faults, **more):
        script = str(Path(__file__).with_name("small_server.py"))
        return {
            "command": sys.executable,
            "args": ["-S", script, *faults],
            "extensions": [".x"],
            "env": {"SERVER_LOG": str(self._log)},
        } | more

    def configure(self, *faults, **settings):
        self._agent.settings(lspServers={"small": self.definition(*faults)}, **settings)

    def received(self, method):
        lines = self._log.read_text().splitlines() if self._log.exists() else []
        return [each for each in map(json.loads, lines) if each.get("method") == method]

    def survivors(self):
        pids = [str(pid) for each in self.received("started") for pid in each["pids"]]
        states = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True)
        return [state for state in states.stdout.split() if not state.startswith(b"Z")]


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """A busy machine must not make a check late."""
    monkeypatch.setattr(edits, "WAIT_SECONDS", 60)
    monkeypatch.setattr(server, "NEXT_PUBLICATION_SECONDS", 60)
    monkeypatch.setattr(server, "FIRST_PUBLICATION_SECONDS", 60)
    monkeypatch.setattr(server, "UNLIKELY_PUBLICATION_SECONDS", 60)
    monkeypatch.setattr(server, "SETTLING_SECONDS", 0)


@pytest.fixture
def small(agent, tmp_path):
    return SmallServer(agent, tmp_path / "server.log")


@pytest.fixture
def ty(monkeypatch):
    """The real one, which ketch finds on PATH."""
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.delenv("KETCH_NO_LSP")
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    require_program("ty")
