"""Where a session's tools work. Tools never use the process's own directory or environment."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from ketch.config import rules
from ketch.config.layers import Configuration
from ketch.config.pathglobs import PathGlob
from ketch.config.paths import absolute
from ketch.config.rules import Rule
from ketch.errors import ToolError


class Editor(Protocol):
    """The person's editor, whose buffers may be ahead of the disk."""

    # When it opened the session, in seconds since 1970.
    opened_at: float

    async def read(self, path: Path) -> str | None:
        """The text as the editor has it, or None if it has none."""

    async def write(self, path: Path, text: str) -> bool:
        """Replace the text in the editor, and say whether it was taken."""


class Workspace:
    def __init__(self, config: Configuration, environ: Mapping[str, str]) -> None:
        self.root = config.paths.project
        # Relative paths in every tool start here. It follows the shell's `cd`.
        self.cwd = config.paths.cwd
        self.roots = [self.root, *(absolute(p, self.root) for p in config.settings.allow_paths)]
        # Folders elsewhere that may be read, such as a loaded skill's.
        self.readable: set[Path] = set()
        self.environ = dict(environ)
        self.editor: Editor | None = None
        self._config = config
        self._hide_paths()

    def move_to(self, root: Path) -> None:
        """Into a worktree of the project, or back."""
        start = self._config.paths
        self.root, self.roots = root, [root, *self.roots[1:]]
        self.cwd = start.cwd if root == start.project else root
        self._hide_paths()

    def at(self, root: Path) -> "Workspace":
        """A copy that has moved."""
        from copy import copy

        moved = copy(self)
        moved.move_to(root)
        return moved

    def _hide_paths(self) -> None:
        project = self._config.paths.project
        self.hidden = {
            rule: PathGlob(rule.pattern or "", self.root, anywhere=True, twin=project)
            for rule in rules.hiding_rules(self._config)
        }

    def resolve(self, path: str) -> Path:
        if "\0" in path:
            raise ToolError("A path cannot hold a NUL character.")
        return absolute(path, self.cwd)

    def contains(self, path: Path) -> bool:
        return any(path.is_relative_to(root) for root in self.roots)

    def hidden_by(self, path: Path) -> Rule | None:
        """The rule that keeps a resolved path from the model, if one does."""
        return next((rule for rule, glob in self.hidden.items() if glob.covers(path)), None)

    def shown(self, path: Path) -> str:
        """The shortest name by which a tool reaches the path."""
        return str(path.relative_to(self.cwd) if path.is_relative_to(self.cwd) else path)
