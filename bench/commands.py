"""How often everyday commands run unasked, and what judging one costs. Run it with no arguments.

Every line is judged in `default` mode, in an untrusted project without rules. None is run.
"""

import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from ketch.config import layers
from ketch.config.paths import Paths
from ketch.engine.tools import Access
from ketch.engine.workspace import Workspace
from ketch.features.safety.judge import judge
from ketch.features.safety.sandbox import availability
from ketch.features.safety.standing import Standing
from ketch.features.safety.verdict import Subject, Verdict

ROUNDS = 9
SPAWNS = 50
_FILES = (
    *("README.md", "Makefile", ".gitignore", "package.json", "pyproject.toml", "data.csv"),
    *("app.log", "src/app.py", "src/util.py", "tests/test_app.py"),
    *("web/package.json", "web/src/index.ts"),
)


def lines_of(kind: str) -> list[str]:
    text = (Path(__file__).parent / f"commands_{kind}.txt").read_text(encoding="utf-8")
    return [line for line in text.splitlines() if not line.startswith("#")]


def sample_project(folder: Path) -> Standing:
    project = folder / "project"
    subprocess.run(["git", "init", "-q", project], check=True)
    for name in _FILES:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).touch()
    environ = {"KETCH_HOME": str(folder / "home")}
    config = layers.load(Paths.discover(project, environ), environ, {})
    return Standing.of(config, Workspace(config, os.environ))


def verdict_on(standing: Standing, line: str) -> Verdict:
    return judge(standing, Subject("Bash", Access(line, command=line)))


def unasked(standing: Standing, lines: list[str]) -> list[str]:
    return [line for line in lines if verdict_on(standing, line).behavior == "allow"]


def _judging_seconds(standing: Standing, lines: list[str]) -> float:
    start = time.perf_counter()
    unasked(standing, lines)
    return (time.perf_counter() - start) / len(lines)


async def _spawning_seconds(command: Sequence[str]) -> float:
    start = time.perf_counter()
    for _ in range(SPAWNS):
        process = await asyncio.create_subprocess_exec(*command)
        if await process.wait() != 0:
            raise SystemExit(f"{command[0]} failed.")
    return (time.perf_counter() - start) / SPAWNS


def _spawns() -> dict[str, list[str]]:
    """A shell that does nothing: bare, and confined as an unasked command is."""
    shell = ["bash", "-c", ":"]
    spawns = {"a bare shell": shell}
    if sys.platform == "linux" and availability.problem() is None:
        isolation = [*availability.ISOLATION, *availability.OWN_PROCESSES, "--unshare-net"]
        spawns["a confined shell"] = [str(availability.program()), *isolation, *shell]
    return spawns


def _report_cost(standing: Standing, lines: list[str]) -> None:
    """Rounds alternate, so that both sides of a ratio meet the same load."""
    spawns = _spawns()
    judging = []
    spawning: dict[str, list[float]] = {name: [] for name in spawns}
    for _ in range(ROUNDS):
        judging.append(_judging_seconds(standing, lines))
        for name, command in spawns.items():
            spawning[name].append(asyncio.run(_spawning_seconds(command)))
    judged = statistics.median(judging)
    print(f"Judging a line: {judged * 1e3:.2f} ms (target: a ratio under 0.1)")
    for name, seconds in spawning.items():
        spawned = statistics.median(seconds)
        print(f"Spawning {name}: {spawned * 1e3:.2f} ms, ratio {judged / spawned:.3f}")


def main() -> None:
    reading, changing = lines_of("reading"), lines_of("changing")
    with tempfile.TemporaryDirectory() as folder:
        standing = sample_project(Path(folder).resolve())
        passed, slipped = unasked(standing, reading), unasked(standing, changing)
        for line in reading:
            if line not in passed:
                print(f"asks     {line}\n         {verdict_on(standing, line).reason}")
        for line in slipped:
            print(f"UNASKED  {line}")
        print(f"Reading lines unasked:  {len(passed)} of {len(reading)} (target: 95%)")
        print(f"Changing lines unasked: {len(slipped)} of {len(changing)} (target: none)")
        _report_cost(standing, reading + changing)


if __name__ == "__main__":
    main()
