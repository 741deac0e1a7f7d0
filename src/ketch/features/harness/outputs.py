"""The files that a run leaves in the project. It all blocks."""

from pathlib import Path

from ketch.config.safewrite import replace_content
from ketch.errors import UsageError

FOLDER = "_workspace"


def new_run(root: Path, name: str) -> int:
    """Returns the number of its folder."""
    folder = _inside(root, root / FOLDER / name)
    folder.mkdir(parents=True, exist_ok=True)
    if not (ignoring := folder / ".gitignore").is_symlink():
        ignoring.write_text("*\n")
    number = max((int(p.name) for p in folder.iterdir() if p.name.isdecimal()), default=0)
    while True:
        number += 1
        try:
            (folder / str(number)).mkdir()
        except FileExistsError:
            continue  # another run has just taken it
        return number


def folder_of(root: Path, name: str, number: int) -> Path:
    return root / FOLDER / name / str(number)


def write(root: Path, path: Path, text: str) -> None:
    _inside(root, path).parent.mkdir(parents=True, exist_ok=True)
    replace_content(path, f"{text.strip()}\n".encode())


def _inside(root: Path, path: Path) -> Path:
    if path.resolve() != root.resolve() / path.relative_to(root):
        raise UsageError(
            f"{path} goes through a link, and outputs are written only in the project."
        )
    return path
