"""Find instruction files and rules, and expand their imports."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec

from ketch.config import userfiles
from ketch.config.layers import Configuration
from ketch.config.paths import absolute
from ketch.engine.workspace import Workspace
from ketch.errors import UsageError
from ketch.text import well_formed

FILE_NAMES = (
    *("KETCH.md", "AGENTS.md", "CLAUDE.md", "CLAUDIO.md"),
    *(".claude/CLAUDE.md", ".claudio/CLAUDE.md"),
)
_LOCAL_NAMES = ("KETCH.local.md", "CLAUDE.local.md")
MAX_IMPORT_DEPTH = 10
MAX_CHARACTERS = 200_000
_IMPORT = re.compile(r"\s*@(\S.*?)\s*")
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")


class Instruction(msgspec.Struct, frozen=True):
    name: str
    text: str
    # Globs from the project root. With any, it applies once a tool touches a match.
    paths: list[str] = []

    def rendered(self) -> str:
        return f"Instructions from {self.name}:\n{self.text}"


class Loader:
    """Reads files, so call it off the event loop. No file is loaded twice."""

    def __init__(self, config: Configuration, workspace: Workspace) -> None:
        self._config = config
        self._workspace = workspace
        self._root = config.paths.project
        self._seen: set[Path] = set()
        self.visited_folders: set[Path] = set()
        self._at_start: tuple[set[Path], set[Path]] = (set(), set())
        self.warnings: list[str] = []

    def at_start(self) -> list[Instruction]:
        paths, claudes_home = self._config.paths, absolute("~/.claude")
        found = []
        if not self._config.bare:
            own = [paths.home / "KETCH.md", claudes_home / "CLAUDE.md"]
            found += self._load_first(own, from_project=False)
            for folder in (claudes_home, paths.home):
                found += self._rules(folder / "rules", from_project=False)
        for folder in (paths.project / ".claude", paths.project_config):
            if absolute(folder) not in (claudes_home, paths.home):  # as when run from ~
                found += self._rules(folder / "rules", from_project=True)
        found += self.down_to(paths.cwd)
        self._at_start = (set(self._seen), set(self.visited_folders))
        return found

    def forget_since_start(self) -> None:
        self._seen, self.visited_folders = map(set, self._at_start)

    def down_to(self, folder: Path) -> list[Instruction]:
        """The files of each folder from the root down to this one that is not yet visited."""
        found = []
        for each in reversed([folder, *folder.parents]):
            if each in self.visited_folders or not each.is_relative_to(self._root):
                continue
            self.visited_folders.add(each)
            for names in (FILE_NAMES, _LOCAL_NAMES):
                found += self._load_first((each / name for name in names), from_project=True)
        return found

    def _load_first(self, paths: Iterable[Path], from_project: bool) -> list[Instruction]:
        first = next(filter(os.path.isfile, paths), None)
        return self._load(first, from_project) if first else []

    def _rules(self, folder: Path, from_project: bool) -> list[Instruction]:
        files = sorted([*folder.glob("**/*.md"), *folder.glob("*/**/*.md")])  # also linked folders
        return [found for path in files for found in self._load(path, from_project, is_rule=True)]

    def _load(self, path: Path, from_project: bool, is_rule: bool = False) -> list[Instruction]:
        try:
            text = self._read(path, from_project)
            if text is None:
                return []
            globs = []
            if is_rule:
                from ketch.config import frontmatter

                document = frontmatter.parse(text, str(path))
                text, globs = document.body, document.strings("paths")
        except UsageError as error:
            self.warnings.append(f"Skipped an instruction file. {error}")
            return []
        seen_before = set(self._seen)
        text = self._with_imports(text, path, from_project, depth=1).strip()
        if globs:
            # The rule may never apply, so other files still get what it imports.
            self._seen = seen_before
        if len(text) > MAX_CHARACTERS:
            self.warnings.append(f"{path}: only its first {MAX_CHARACTERS:,} characters are used.")
        name = path.relative_to(self._root) if path.is_relative_to(self._root) else path
        return [Instruction(well_formed(str(name)), text[:MAX_CHARACTERS], globs)] if text else []

    def _read(self, path: Path, from_project: bool) -> str | None:
        real = absolute(path)
        if real in self._seen or not os.path.lexists(path):
            return None
        if rule := self._workspace.hidden_by(real):
            raise UsageError(f"{real} is hidden by {rule}.")
        if from_project and not self._config.trusted and not real.is_relative_to(self._root):
            raise UsageError(
                f"{real} is outside the project, which needs `ketch trust` or --trust."
            )
        self._seen.add(real)
        return userfiles.read_text(real)

    def _with_imports(self, text: str, source: Path, from_project: bool, depth: int) -> str:
        lines = []
        fence = ""
        for line in text.split("\n"):
            fence = _open_fence_after(line, fence)
            wanted = None if fence else _IMPORT.fullmatch(line)
            imported = self._import(wanted[1], source, from_project, depth) if wanted else None
            lines.append(line if imported is None else imported)
        return "\n".join(lines)

    def _import(self, name: str, source: Path, from_project: bool, depth: int) -> str | None:
        """The imported text, or None to leave the line as it is."""
        path = absolute(name.replace("\0", ""), absolute(source).parent)
        try:
            if not os.path.lexists(path):
                if re.fullmatch(r"\S+\.(md|txt)", name):  # otherwise a handle or a decorator
                    raise UsageError(f"There is no {path}.")
                return None
            if depth > MAX_IMPORT_DEPTH:
                raise UsageError(f"Imports nest more than {MAX_IMPORT_DEPTH} deep.")
            text = self._read(path, from_project) or ""
        except UsageError as error:
            self.warnings.append(f"{source}: skipped @{name}. {error}")
            return None
        return self._with_imports(text, path, from_project, depth + 1).strip()


def _open_fence_after(line: str, fence: str) -> str:
    """The marker of the code block that is open after this line, or nothing."""
    marker = _FENCE.match(line)
    if marker is None:
        return fence
    if not fence:
        return marker[1]
    closes = marker[1].startswith(fence) and line.strip() == marker[1]
    return "" if closes else fence
