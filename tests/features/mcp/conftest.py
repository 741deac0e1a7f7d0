import os
import shutil
import sys
from pathlib import Path

import pytest
from support.driver import REPOSITORY, require_program

SERVERS = Path(__file__).parent / "servers"


@pytest.fixture
def odd():
    """Gives the definition of servers/odd.py with a quirk."""

    def definition(quirk="", **more):
        return {"command": sys.executable, "args": ["-S", str(SERVERS / "odd.py"), quirk], **more}

    return definition


@pytest.fixture
def everything(monkeypatch):
    """The path of the reference server."""
    folders = [REPOSITORY / ".tools/node/bin", REPOSITORY / ".tools/mcp/node_modules/.bin"]
    monkeypatch.setenv("PATH", os.pathsep.join([os.environ["PATH"], *map(str, folders)]))
    require_program("node")
    require_program("mcp-server-everything")
    return shutil.which("mcp-server-everything")
