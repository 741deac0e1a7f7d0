"""One agent with a fresh home, a copy of the project, and a model that answers at once."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from agents import TOOLS, Agent
from click_source import TEST_ENVIRON
from support.model import KEY, Reply, ScriptedModel


class TimingModel(ScriptedModel):
    """It skips the checks, which take time. A request without the shell tool takes no step."""

    def __init__(self, shell_tool: str) -> None:
        super().__init__()
        self.arrivals: list[float] = []
        self._shell_tool = shell_tool

    def answer(self, request):
        if all(tool.get("name") != self._shell_tool for tool in request.body.get("tools", [])):
            return Reply("Aside.")
        self.arrivals.append(time.perf_counter())
        self.requests.append(request)
        return self.next_step(request)

    def play(self, *steps) -> None:
        self.arrivals.clear()
        self.requests.clear()
        self.script(*steps)


@dataclass
class Stage:
    agent: Agent
    model: TimingModel
    project: Path
    environ: dict[str, str]

    @contextmanager
    def started(self, arguments: list[str], **streams) -> Iterator[subprocess.Popen]:
        command = [self.agent.program, *arguments]
        place = {"cwd": self.project, "env": self.environ, "start_new_session": True}
        with subprocess.Popen(command, **place, **streams) as process:
            try:
                yield process
            finally:
                for pid in family(process.pid):
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)

    def one_turn(self, prompt: str):
        silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        return self.started([*self.agent.one_turn, prompt], **silent)

    def play(self, prompt: str, *steps) -> None:
        self.model.play(*steps)
        with self.one_turn(prompt) as process:
            code = process.wait(timeout=600)
        if code or len(self.model.requests) != len(steps):
            taken = f"{len(self.model.requests)} of {len(steps)} steps"
            raise SystemExit(f"{self.agent.name} took {taken}, and exited with {code}.")


@contextmanager
def staged(agent: Agent, source: Path) -> Iterator[Stage]:
    model = TimingModel(agent.shell("").name)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name, closing(model):
        project, home = shutil.copytree(source, Path(name) / "click"), Path(name) / "home"
        home.mkdir()
        for file, text in agent.home_files(model.url, project).items():
            (home / file).parent.mkdir(parents=True, exist_ok=True)
            (home / file).write_text(text)
        folders = [Path(sys.executable).parent, TOOLS / "node" / "bin", *os.get_exec_path()]
        environ = {"PATH": os.pathsep.join(map(str, folders)), "HOME": str(home)}
        environ |= {"LANG": "C.UTF-8", "TERM": "xterm-256color", "SHELL": "/bin/bash"}
        environ |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": KEY}
        environ |= {"OPENAI_API_KEY": KEY, **TEST_ENVIRON, **agent.environ}
        # A login shell would otherwise lose the PATH that has pytest.
        (home / ".bash_profile").write_text(f"PATH={shlex.quote(environ['PATH'])}\n")
        yield Stage(agent, model, project, environ)


def family(pid: int) -> list[int]:
    """The process and all below it."""
    found = [pid]
    with suppress(FileNotFoundError, ProcessLookupError):  # it has just ended
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            found += [each for child in listing.read_text().split() for each in family(int(child))]
    return found


def resident_mb(pid: int) -> float:
    pages = 0
    for member in family(pid):
        with suppress(FileNotFoundError, ProcessLookupError):
            pages += int(Path(f"/proc/{member}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20
