"""What a checkpoint costs in a large repository, beside `git status` there.

Run it with no arguments, or with a number of files. It works in a temporary folder.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from ketch.features.checkpoints.baseline import Baseline
from ketch.features.checkpoints.bracket import Bracket
from ketch.features.checkpoints.contents import Blobs
from ketch.features.checkpoints.shadow import Shadow

ROUNDS = 15
CHANGED_FILES = 5


def file_at(root: Path, number: int) -> Path:
    return root / f"package{number // 1000}" / f"module{number // 20 % 50}" / f"file{number}.py"


def git(root: Path, *arguments: str) -> None:
    environ = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
    command = ["git", *identity, *arguments]
    subprocess.run(command, cwd=root, env=environ, check=True, stdout=subprocess.DEVNULL)


def build(root: Path, files: int) -> None:
    for number in range(files):
        path = file_at(root, number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value_{number} = {number}\n" * 20)
    git(root, "init", "-q")
    git(root, "-c", "core.bigFileThreshold=1", "add", ".")  # into one pack, which is faster
    git(root, "commit", "-qm", "Start")
    time.sleep(1)  # git reads again any file that is as young as its index
    git(root, "status")


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


class Project:
    def __init__(self, folder: Path) -> None:
        self.root = folder / "project"
        self._store = folder / "checkpoints"

    def snapshot(self, is_first: bool = False) -> float:
        bracket = self._bracket()
        took = seconds(lambda: bracket.open(is_first))
        bracket.release()
        assert bracket.failure is None, bracket.failure
        return took

    def bracket(self) -> float:
        """Both looks around a command, without the command's own time."""
        bracket = self._bracket()
        took = seconds(lambda: bracket.open(is_first=False))
        for number in range(CHANGED_FILES):
            with file_at(self.root, number).open("a") as file:
                file.write("more = 1\n")
        began = time.perf_counter()
        checkpoint = bracket.close("call", is_command=True)
        assert len(checkpoint.changes) == CHANGED_FILES, checkpoint
        return took + time.perf_counter() - began

    def _bracket(self) -> Bracket:
        baseline = Baseline(Shadow(self._store, self.root), [])
        return Bracket(self.root, Blobs(self._store, ["bench"]), [], baseline)


def main() -> None:
    files = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder).resolve())
        build(project.root, files)
        print(f"{files:,} files. First snapshot: {project.snapshot(is_first=True):.1f} s")
        # In this order, each bracket leaves the changes that the next measure starts with.
        measures = {
            "snapshot, nothing changed": project.snapshot,
            "bracket, clean beforehand": project.bracket,
            "bracket, dirty beforehand": project.bracket,
            f"snapshot, {CHANGED_FILES} files changed": project.snapshot,
        }
        pairs: dict[str, list[tuple[float, float]]] = {name: [] for name in measures}
        for _ in range(ROUNDS):
            for name, measure in measures.items():
                status = seconds(lambda: git(project.root, "--no-optional-locks", "status"))
                pairs[name].append((measure(), status))
    print(f"Medians of {ROUNDS}, each paired with the `git status` just before it:")
    for name, found in pairs.items():
        own, status = (statistics.median(times) * 1000 for times in zip(*found, strict=True))
        ratio = statistics.median(ours / theirs for ours, theirs in found)
        print(f"  {name:<28}{own:6.0f} ms  against {status:4.0f} ms  {ratio:.2f}x")


if __name__ == "__main__":
    main()
