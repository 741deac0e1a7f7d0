"""The globs that rules name paths with. Each covers its matches and all that is inside them."""

import re
import sys
import unicodedata
from functools import lru_cache
from pathlib import Path

import msgspec

from ketch.config.paths import absolute
from ketch.errors import UsageError

_DISK_IGNORES_CASE = sys.platform == "darwin"


class Anchored(msgspec.Struct, frozen=True):
    """A real path, and a glob from there on. Without a glob it is the path itself."""

    base: Path
    glob: str = ""


class PathGlob:
    def __init__(
        self, pattern: str, root: Path, anywhere: bool = False, twin: Path | None = None
    ) -> None:
        """With `anywhere`, a bare name such as `.env` matches outside the project too.

        `twin` is another checkout of the project, in which it matches as well.
        """
        text = re.sub(r"(?<=.)(/\*\*)?/*$", "", pattern.strip())
        text = re.sub(r"^\$(HOME|\{HOME\})(?=/|$)", "~", text)
        self.is_bare = not text.startswith("~") and ("/" not in text or text.startswith("**/"))
        self.is_bare &= text not in (".", "..")
        # What allows `src/**` means the one at the root. What restricts it may mean any.
        self.is_bare &= anywhere or text.startswith("**") or not pattern.strip().endswith("/**")
        readings = [text]
        if self.is_bare:
            readings.append(f"**/{text.removeprefix('**/')}")
        elif text.startswith("//"):
            readings = [text[1:]]
        elif text.startswith("/") and text != "/":
            readings.append(f".{text}")  # as Claude Code reads it
        roots = [root] if twin in (None, root) else [twin, root]
        self.anchors = [_anchored(reading, each) for each in roots if each for reading in readings]
        if twin is not None and twin != root:  # an absolute path in the one stands for both
            inside = [each for each in self.anchors if each.base.is_relative_to(twin)]
            moved = [Anchored(root / each.base.relative_to(twin), each.glob) for each in inside]
            self.anchors = list(dict.fromkeys([*moved, *self.anchors]))
        self._matched = list(self.anchors)
        if self.is_bare and anywhere:
            self._matched.append(Anchored(Path("/"), self.anchors[-1].glob))
        # Only what restricts is widened to other spellings.
        self._folds = anywhere
        if self._folds:
            self._matched = [
                Anchored(Path(_folded(str(anchor.base))), _folded(anchor.glob))
                for anchor in self._matched
            ]
        for anchor in self._matched:
            _compiled(anchor.glob)

    def covers(self, path: Path) -> bool:
        name = _folded(f"{path}/") if self._folds else f"{path}/"
        for anchor in self._matched:
            base = str(anchor.base).rstrip("/") + "/"
            if name.startswith(base):
                rest = name[len(base) : -1]
                if not anchor.glob or any(each.match(rest) for each in _compiled(anchor.glob)):
                    return True
        return False


def lies_in(path: Path, folder: Path) -> bool:
    """Path.is_relative_to for resolved paths. That is many times slower, and this runs often."""
    return f"{path}/".startswith(str(folder).rstrip("/") + "/")


def escaped(name: str) -> str:
    return re.sub(r"[*?\[\]{}\\]", r"\\\g<0>", name)


def _folded(name: str) -> str:
    """One spelling for names that look alike, or that the disk takes for the same."""
    composed = unicodedata.normalize("NFC", name)
    return composed.lower() if _DISK_IGNORES_CASE else composed


def _anchored(pattern: str, root: Path) -> Anchored:
    steps = pattern.split("/")
    fixed = []
    while steps and not re.search(r"[*?\[{]", re.sub(r"\\.", "", steps[0])):
        fixed.append(re.sub(r"\\(.)", r"\1", steps.pop(0)))
    start = "/".join(fixed) or ("/" if pattern.startswith("/") else ".")
    return Anchored(absolute(start, root), "/".join(steps))


@lru_cache(maxsize=4096)
def _compiled(pattern: str) -> list[re.Pattern[str]]:
    if not pattern:
        return []
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB
    try:
        wanted, _ = glob.translate([pattern, f"{pattern}/**"], flags=flags)
        return [re.compile(each) for each in wanted]
    except Exception as error:  # the library's own error for too many alternatives is private
        raise UsageError(f"The path pattern {pattern} cannot be used: {error}.") from error
