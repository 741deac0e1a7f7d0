"""How fast the code index builds and answers, through the installed command.

Run it with no arguments. It works in a temporary folder, and takes under two minutes.

Start-up is `ketch --help`: it loads what every subcommand does, and nothing of the index.
`ketch --version` returns before even that, and is shown beside it. Times are medians of runs that
take turns, so that a busy moment costs each command alike.
"""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

KETCH = str(Path(sys.executable).parent / "ketch")
ROUNDS = 9
SMALL, LARGE = 2000, 20_000
# Until a file is this old, the index compares its content as well as its times.
SETTLING_SECONDS = 2.2
MODULE = """\
from package{package} import step{previous}


class Job{number}:
    def begin{kind}(self, size):
        return self.finish(step{number}(size))

    def finish(self, value):
        return value + {number}


def step{number}(size):
    return step{previous}(size - 1) + Job{number}().begin{kind}(size)
"""


class Project:
    def __init__(self, folder: Path, name: str) -> None:
        self.root = folder / name
        self._environ = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "KETCH_HOME": str(folder / "home"),
            "GIT_CONFIG_NOSYSTEM": "1",
            # An installed ketch has its bytecode, and a checkout may not.
            "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
        }

    def run(self, *command: str) -> bytes:
        return subprocess.check_output(command, cwd=self.root, env=self._environ)

    def seconds(self, *command: str) -> float:
        began = time.perf_counter()
        self.run(*command)
        return time.perf_counter() - began

    def commit(self) -> None:
        git = ("git", "-c", "user.name=bench", "-c", "user.email=b@example.com", "-c", "gc.auto=0")
        self.run(*git, "init", "-q")
        self.run(*git, "-c", "core.bigFileThreshold=1", "add", ".")  # one pack, which is faster
        self.run(*git, "commit", "-qm", "Start")
        time.sleep(SETTLING_SECONDS)
        self.run("git", "status")
        self.run(KETCH, "code", "--help")

    def build(self) -> float:
        before = processor_seconds()
        took = self.seconds(KETCH, "code", "structure")
        cores = (processor_seconds() - before) / took
        whole = json.loads(self.run(KETCH, "code", "structure", "--json"))["rows"][0]
        print(
            f"{self.root.name}: {whole['files']:,} files, {whole['lines']:,} lines. Built in "
            f"{took:.1f} s on {cores:.1f} cores: {whole['lines'] / took:,.0f} lines a second"
        )
        return took

    def query(self, queries: list[str]) -> float:
        """Prints each beside its target, and returns the time of the first."""
        commands = {
            "git status": ("git", "status"),
            "start-up": (KETCH, "--help"),
            "--version": (KETCH, "--version"),
            **{query: (KETCH, "code", *query.split()) for query in queries},
        }
        runs: dict[str, list[float]] = {name: [] for name in commands}
        for _ in range(ROUNDS):
            for name, command in commands.items():
                runs[name].append(self.seconds(*command) * 1000)
        median = {name: statistics.median(times) for name, times in runs.items()}
        target = 2 * median["git status"] + median["start-up"]
        basis = ", ".join(f"{name} {median[name]:.0f} ms" for name in list(commands)[:3])
        print(f"  {basis}. Target, 2 x git status + start-up: {target:.0f} ms")
        for query in queries:
            print(
                f"  {query:<28}{median[query]:5.0f} ms  {median[query] / target:.2f} of the target"
            )
        return median[queries[0]]


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def standard_library(folder: Path) -> None:
    project = Project(folder, "standard library")
    left_out = shutil.ignore_patterns("site-packages", "__pycache__", "*.so", "*.a")
    shutil.copytree(sysconfig.get_path("stdlib"), project.root, ignore=left_out)
    project.commit()
    project.build()
    about_names = [f"{op} urlsplit" for op in ("search", "refs", "context", "impact", "trace")]
    project.query([*about_names, "outline argparse.py", "structure", "hotspots"])


def generated(folder: Path, files: int) -> tuple[float, float]:
    project = Project(folder, f"generated {files}")
    for number in range(files):
        path = project.root / f"package{number // 500}" / f"part{number // 20}" / f"m{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        previous = max(number - 1, 0)
        # One class in two hundred has a method of the same name.
        names = {"previous": previous, "package": previous // 500, "kind": number % 200}
        path.write_text(MODULE.format(number=number, **names))
    project.commit()
    return project.build(), project.query(["search step1234", "impact step1234"])


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        standard_library(folder)
        small, large = generated(folder, SMALL), generated(folder, LARGE)
    build, query = (more / less for more, less in zip(large, small, strict=True))
    print(f"Ten times the files: the build takes {build:.1f}x, a query {query:.1f}x (target: 12x)")


if __name__ == "__main__":
    main()
