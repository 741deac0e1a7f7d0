"""The project that is asked about."""

import os
from collections.abc import Mapping
from pathlib import Path
from threading import Event

from ketch.config.pathglobs import lies_in
from ketch.engine.workspace import Workspace
from ketch.errors import ToolError
from ketch.text import visible

# How often a wait looks whether the call was cancelled.
POLL_SECONDS = 0.05


class StoppedError(Exception):
    """The call was cancelled."""


class Project:
    """A workspace as it is for one question. Files are named by their bytes, from the root."""

    def __init__(self, workspace: Workspace, cache: Path) -> None:
        self.root = workspace.root
        self.environ: Mapping[str, str] = workspace.environ
        self.folder = cache / "code"
        self.stop = Event()
        self._workspace = workspace
        self._prefix = os.fsencode(self.root).rstrip(b"/") + b"/"

    def check_stop(self) -> None:
        if self.stop.is_set():
            raise StoppedError

    def absolute(self, name: bytes) -> bytes:
        return self._prefix + name

    def hides(self, name: bytes) -> bool:
        workspace = self._workspace
        return bool(workspace.hidden and workspace.hidden_by(self.root / os.fsdecode(name)))

    def hiding_rules(self) -> str:
        """A text that differs whenever the rules may hide other files."""
        globs = self._workspace.hidden.values()
        return ascii([(glob.is_bare, glob.anchors) for glob in globs])

    def shown(self, name: bytes) -> str:
        """By the name that other tools take."""
        path = self._workspace.shown(self.root / os.fsdecode(name))
        return visible(path).replace("\n", "\\n")

    def name_of(self, given: str) -> bytes:
        """The file or folder that a question is narrowed to. The root has an empty name."""
        path = self._workspace.resolve(given) if given else self.root
        if rule := self._workspace.hidden_by(path):
            raise ToolError(f"{given or path} is denied by {rule}.")
        if not lies_in(path, self.root):
            raise ToolError(f"{given} is outside the project, and only {self.root} is indexed.")
        if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for a name too long
            raise ToolError(f"There is no file or folder {given or path}.")
        return os.fsencode(path)[len(self._prefix) :]
