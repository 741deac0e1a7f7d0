"""Serve a project's files to the browser, which never gets a file: URL of its own to follow."""

import mimetypes
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import msgspec

from ketch.config.paths import Paths, absolute
from ketch.engine.secrets import Secrets
from ketch.engine.workspace import Workspace
from ketch.features.screenshot.targets import LocalFile
from ketch.text import human_size

HOST = "ketch-project.localhost"
MAX_FILE_BYTES = 50_000_000


class Served(msgspec.Struct, frozen=True):
    status: int
    body: bytes = b""
    content_type: str = "text/plain"
    problem: str = ""


class LocalSite:
    def __init__(
        self, page: LocalFile, workspace: Workspace, paths: Paths, secrets: Secrets
    ) -> None:
        self._page = page.path
        self._workspace = workspace
        self._own_folders = (paths.home, paths.state)
        self._secrets = secrets
        roots = (root for root in workspace.roots if page.path.is_relative_to(root))
        self._root = next(roots, page.path.parent)
        name = quote(bytes(page.path.relative_to(self._root)))
        self.url = f"http://{HOST}/{name}{page.suffix}"

    def serve(self, url: str, may_show_as_text: bool) -> Served:
        """It blocks."""
        name = unquote(urlsplit(url).path, errors="surrogateescape").lstrip("/")
        if "\0" in name:
            return Served(404)
        # A built site takes its own folder for the root, as in /assets/app.js.
        folders = [each for each in self._page.parents if each.is_relative_to(self._root)]
        for folder in (self._root, *folders):
            path = absolute(folder / name)
            if path.is_dir():
                path = absolute(path / "index.html")
            if not self._may_show(path):
                return Served(403, problem="it is hidden, or outside the project")
            if path.is_file():
                return self._read(path, may_show_as_text)
        return Served(404)

    def _may_show(self, path: Path) -> bool:
        workspace = self._workspace
        if workspace.hidden_by(path):
            return False
        if path == self._page:
            return True  # the permission stage has judged it
        for folder in self._own_folders:
            # A worktree may itself be kept there.
            is_kept_there = folder in workspace.root.parents and workspace.root in path.parents
            if path.is_relative_to(folder) and not is_kept_there:
                return False
        return workspace.contains(path) and ".git" not in map(str.lower, path.parts)

    def _read(self, path: Path, may_show_as_text: bool) -> Served:
        if path.stat().st_size > MAX_FILE_BYTES:
            return Served(403, problem=f"it is over {human_size(MAX_FILE_BYTES)}")
        body = path.read_bytes()
        kind = mimetypes.guess_type(path.name)[0] or "text/plain"
        if may_show_as_text and b"\0" not in body and kind != "application/pdf":
            # Nothing can redact a picture afterwards.
            text = self._secrets.redact(body.decode("utf-8", "surrogateescape"))
            body = text.encode("utf-8", "surrogateescape")
        # Any other encoding is left to the page's own declaration.
        is_utf8 = body.decode("utf-8", "ignore").encode() == body
        return Served(200, body, f"{kind}; charset=utf-8" if is_utf8 else kind)
