"""Time from spawn to the first request, with many extensions and with none.

It needs the development dependencies, for mcp-server-time and the scripted model.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.model import KEY, ScriptedModel

ROUNDS = 61
PROGRAMS = Path(sys.executable).parent
ABOUT = "Carries out one of this team's chores. Use it when asked about that chore, or its files."
# The forms that people write a description in.
HEADERS = [f"description: {ABOUT}", f'description: "{ABOUT}"', f"description: >\n  {ABOUT}"]
PLUGIN = '#!/bin/sh\nif [ "$1" = --describe ]; then echo "Does a chore."; fi\n'


def fill(home: Path) -> None:
    for number in range(100):
        folder = home / "skills" / f"chore-{number}"
        (folder / "references").mkdir(parents=True)
        header = f"name: chore-{number}\n{HEADERS[number % len(HEADERS)]}"
        (folder / "SKILL.md").write_text(f"---\n{header}\n---\n" + "Do the next step.\n" * 200)
    (home / "plugins").mkdir()
    for number in range(20):
        plugin = home / "plugins" / f"tool{number}.sh"
        plugin.write_text(PLUGIN)
        plugin.chmod(0o755)
    servers = {f"time{n}": {"command": str(PROGRAMS / "mcp-server-time")} for n in range(4)}
    servers["silent"] = {"command": "sleep", "args": ["600"]}
    (home / "settings.json").write_text(json.dumps({"mcpServers": servers}))


def run(model: ScriptedModel, folder: Path, home: Path) -> tuple[float, float, float]:
    """Milliseconds to the first request and to the exit, and that request's tokens."""
    arrivals = []
    model.script(lambda _request: arrivals.append(time.perf_counter()) or "Hello.")
    environ = {"PATH": os.environ["PATH"], "HOME": str(folder), "KETCH_HOME": str(home)}
    environ |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": KEY}
    began = time.perf_counter()
    command = [PROGRAMS / "ketch", "-p", "hi"]
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "check": True}
    subprocess.run(command, cwd=folder / "project", env=environ, **options)
    ended = time.perf_counter()
    return (arrivals[0] - began) * 1000, (ended - began) * 1000, len(model.last.raw_body) / 4


def main() -> None:
    model = ScriptedModel()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["git", "init", "-q", folder / "project"], check=True)
        homes = [folder / "none", folder / "many"]
        fill(homes[1])
        rounds = [[run(model, folder, home) for home in homes] for _ in range(ROUNDS)]
    model.close()
    print(f"{'':<22}{'none':>8}{'many':>8}{'ratio':>8}")
    for at, label in enumerate(["First request, ms", "Exit, ms", "First request, tokens"]):
        none, many = (statistics.median(each[side][at] for each in rounds) for side in (0, 1))
        print(f"{label:<22}{none:>8.0f}{many:>8.0f}{many / none:>7.2f}x")
    print(f"With nothing cached yet: {rounds[0][1][0] / rounds[0][0][0]:.2f}x")


if __name__ == "__main__":
    main()
