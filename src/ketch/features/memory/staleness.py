"""Flag a fact that names a file which no longer exists. It blocks."""

import os
import re
import subprocess
from functools import cached_property

from ketch.engine import programs
from ketch.engine.workspace import Workspace
from ketch.features.memory.entries import Entry
from ketch.features.memory.store import Store

_ENDINGS = (
    "py|pyi|js|jsx|mjs|cjs|ts|tsx|go|rs|java|kt|swift|c|h|cc|cpp|hpp|cs|rb|php|f90|sh|sql|proto|tf"
    "|md|rst|txt|json|jsonc|toml|ya?ml|ini|cfg|conf|lock|xml|html|css|scss|vue|svelte|csv|ipynb|mk"
)
_FILE = (
    r"(?<![\w./:@*{}<>$~-])"
    rf"((?:~|\.{{0,2}}|[\w.-]*\w)(?:/[\w.@-]+)*\.(?:{_ENDINGS}))"
    r"(?![\w/*(-]|\.\w)"
)
# Names of libraries, such as Node.js and d3.js, read like files.
_LIBRARY = r"[A-Z]\w*\.js|(node|next|nuxt|vue|three|d3|chart|express|moment|socket)\.js"
_LISTING_SECONDS = 5


class Staleness:
    def __init__(self, store: Store) -> None:
        self._workspace: Workspace = store.workspace
        # What git ignores is only in the main checkout.
        self._roots = list(dict.fromkeys([store.workspace.root, store.config.paths.repository()]))

    def remark(self, entry: Entry, fact: str) -> str:
        names = [name for name in re.findall(_FILE, fact) if not re.fullmatch(_LIBRARY, name)]
        if entry.scope != "project":  # its relative paths may be another project's
            names = [name for name in names if name.startswith("~/")]
        gone = [name for name in dict.fromkeys(names) if not self._exists(name)]
        return f" [stale? {', '.join(gone)} no longer exists]" if gone else ""

    def _exists(self, name: str) -> bool:
        path = os.path.expanduser(name)  # noqa: PTH111
        if any(os.path.lexists(root / path) for root in self._roots):
            return True
        if name.startswith("/"):  # it may be on a server, or the path of a URL
            return not any(name.startswith(f"{root}/") for root in self._roots)
        if name.startswith("~"):
            return False
        # It may be named from a folder further down.
        return self._listing is None or f"/{name.removeprefix('./')}\n" in self._listing

    @cached_property
    def _listing(self) -> str | None:
        search = [programs.ripgrep(), "--no-config", "--files", "--hidden", "--glob=!.git", "."]
        try:
            done = subprocess.run(
                search,
                cwd=self._workspace.root,
                env={},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_LISTING_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired):
            return None  # nothing is known, so nothing is flagged
        return os.fsdecode(done.stdout)
