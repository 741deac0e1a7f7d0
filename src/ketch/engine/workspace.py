"""Where a session's tools work. Tools never use the process's own directory or environment."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ketch.config.paths import absolute
from ketch.errors import ToolError


class Workspace:
    def __init__(
        self, root: Path, cwd: Path, extra_roots: Sequence[Path], environ: Mapping[str, str]
    ) -> None:
        self.root = root
        # Relative paths in every tool start here. It follows the shell's `cd`.
        self.cwd = cwd
        self.roots = [root, *extra_roots]
        self.environ = dict(environ)

    def resolve(self, path: str) -> Path:
        if "\0" in path:
            raise ToolError("A path cannot hold a NUL character.")
        return absolute(path, self.cwd)

    def contains(self, path: Path) -> bool:
        return any(path.is_relative_to(root) for root in self.roots)

    def shown(self, path: Path) -> str:
        """The shortest name by which a tool reaches the path."""
        return str(path.relative_to(self.cwd) if path.is_relative_to(self.cwd) else path)
