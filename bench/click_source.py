"""A real project for benchmarks to work in: click's source, from PyPI, as a git repository."""

import subprocess
import tarfile
from pathlib import Path

PACKAGE = "click==8.3.1"
# click makes errors of warnings, and a newer pytest than its own has more of those.
TEST_ENVIRON = {"PYTHONPATH": "src", "PYTEST_ADDOPTS": "-W ignore::pytest.PytestWarning"}


def git(project: Path, *arguments: str) -> None:
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=project, check=True, capture_output=True)


def fetch(folder: Path) -> Path:
    download = ["pip", "download", "-q", "--no-deps", "--no-binary", "click", "-d", folder, PACKAGE]
    subprocess.run(["uv", "tool", "run", "-q", *download], check=True)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        archive.extractall(folder, filter="data")
    project = next(path for path in folder.iterdir() if path.is_dir())
    (project / ".gitignore").write_text("__pycache__\n.*_cache\n")
    git(project, "init", "-q")
    git(project, "add", ".")
    git(project, "commit", "-qm", "Import the release")
    return project


def change(project: Path, path: str, old: str, new: str) -> None:
    file = project / path
    file.write_text(file.read_text().replace(old, new))
