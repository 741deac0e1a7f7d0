"""Flag a fact that names a file which no longer exists. It blocks."""

import os
import re
from functools import cached_property

from ketch.engine import file_listing
from ketch.engine.workspace import Workspace
from ketch.errors import ToolError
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
# Any path at all, which counts if it starts in a folder of the project.
_PATH = r"(?<![\w./:@*{}<>$~-])([\w.-]+(?:/[\w.@-]*\w)+)(?![\w/*(<{-]|\.\w| [\w-]+\.\w)"
# Libraries, methods and addresses, such as Node.js, response.json and a.example.com/b.html.
_NO_FILE = r"[^/]*\.js(on)?|[\w-]+(\.[\w-]+)*\.[a-z]{2,}/.*"
_OF_ABSENCE = r"(?i)\b(never|no longer|not|don'?t|no|avoid|removed|deleted|renamed|replaced)\b"
_LISTING_SECONDS = 5


class Staleness:
    def __init__(self, store: Store) -> None:
        self._workspace: Workspace = store.workspace
        # What git ignores is only in the main checkout.
        self._roots = list(dict.fromkeys([store.workspace.root, store.config.paths.repository()]))

    def remark(self, entry: Entry, fact: str) -> str:
        if re.search(_OF_ABSENCE, fact):
            return ""  # it may be about that very absence
        files = re.findall(_FILE, fact)
        names = [name for name in files if not re.fullmatch(_NO_FILE, name)]
        names += filter(self._starts_in_folder, re.findall(_PATH, fact))
        if entry.scope != "project":  # its relative paths may be another project's
            names = [name for name in names if name.startswith("~/")]
        gone = [name for name in dict.fromkeys(names) if not self._exists(name)]
        return f" [stale? {', '.join(gone)} no longer exists]" if gone else ""

    def _starts_in_folder(self, name: str) -> bool:
        return os.path.isdir(self._workspace.root / name.partition("/")[0])  # noqa: PTH112

    def _exists(self, name: str) -> bool:
        path = os.path.expanduser(name)  # noqa: PTH111
        if any(os.path.lexists(root / path) for root in self._roots):
            return True
        if name.startswith("/"):  # it may be on a server, or the path of a URL
            return not any(name.startswith(f"{root}/") for root in self._roots)
        if name.startswith("~"):
            return False
        # It may be named from a folder further down.
        ending = f"{name.removeprefix('./')}\n"
        return self._listing is None or any(start + ending in self._listing for start in "/ ")

    @cached_property
    def _listing(self) -> str | None:
        options = ("--no-ignore", "--glob=!target", *file_listing.ONLY_OWN)
        try:
            listed = file_listing.of(self._workspace.root, {}, _LISTING_SECONDS, *options)
        except (OSError, ToolError):
            return None  # nothing is known, so nothing is flagged
        return "".join(f"/{name}\n" for name in listed.names)
