"""Drive ketch as its users do: the installed command, or the Python API."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ketch
from ketch.events import ToolFinished

COMMAND = str(Path(sys.executable).parent / "ketch")
REPOSITORY = Path(__file__).parents[2]


def require_program(name):
    if shutil.which(name) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


class Driver:
    def __init__(self, project, home, model):
        self.project = project
        self.home = home
        self.model = model

    def write(self, name, content):
        """Create a file. A relative name is in the project; a dict is written as JSON."""
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps(content) if isinstance(content, dict) else content
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def settings(self, **values):
        self.write(self.home / "settings.json", values)

    def run(self, *arguments, stdin="", cwd=None):
        """Run the installed command to its end."""
        done = subprocess.run(
            [COMMAND, *map(str, arguments)],
            cwd=cwd or self.project,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=100,
        )
        assert "Traceback" not in done.stderr or "--verbose" in arguments, done.stderr
        assert "Internal error" not in done.stderr, done.stderr
        return done

    def start(self, *arguments, stdin=subprocess.DEVNULL):
        """Start the installed command. Use it in a `with` block."""
        return subprocess.Popen(
            [COMMAND, *map(str, arguments)],
            cwd=self.project,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def session(self, **options):
        defaults = {"cwd": self.project, "permission_mode": "bypassPermissions"}
        return ketch.Session(**defaults | options)

    def turn(self, *steps, prompt="go", **options):
        """Play the steps through the API in this process, and return the turn's events."""
        self.model.script(*steps)

        async def collect():
            async with self.session(**options) as session:
                return [event async for event in session.prompt(prompt)]

        return asyncio.run(collect())

    def tools(self, *steps, **options):
        """Like `turn`, with a closing answer added. Returns the ToolFinished events."""
        events = self.turn(*steps, "done", **options)
        assert events[-1].outcome in ("done", "needs_approval"), events[-1].error
        return [event for event in events if isinstance(event, ToolFinished)]
