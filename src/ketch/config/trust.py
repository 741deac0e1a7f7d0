"""Which projects the person trusts, and what exactly they agreed to."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from ketch.config import userfiles
from ketch.config.paths import Paths, absolute, make_private_folder
from ketch.config.safewrite import replace_content, write_lock
from ketch.errors import UsageError
from ketch.text import visible, well_formed

FILTERS_FILE = "filters.toml"
# All that a project may set before it is trusted. A new setting needs trust until it is listed.
_HARMLESS_KEYS = frozenset(
    {
        *("maxOutputTokens", "maxRetries", "streamIdleTimeout", "backgroundAfter"),
        *("denyTools", "denyPaths", "theme", "vimMode", "notifications"),
        *("outputFilter", "shortRereads", "codeFilterLevel", "clearResults", "compactMode"),
        *("autoCompact", "compactKeepN", "outputStyle", "cavemanMode"),
        *("thinkingMode", "budgetTokens", "effortLevel", "memorySelection"),
    }
)
_TIGHTENINGS = (("sandbox", "on"), ("autoMemoryExtract", False))
_LIMITS = ("maxBudget", "maxTurns")
# Branches and worktrees of one project may each have their own version of a file.
_KEPT_DIGESTS = 50


class TrustPart(msgspec.Struct, frozen=True):
    """What one of a project's files holds that needs trust."""

    name: str
    content: dict[str, Any]

    def __str__(self) -> str:
        content = msgspec.json.format(msgspec.json.encode(self.content)).decode()
        return f"{self.name}: {visible(content)}"

    def digest(self) -> str:
        import hashlib

        return hashlib.sha256(msgspec.json.encode([self.name, self.content])).hexdigest()[:32]


class Grant(msgspec.Struct, rename="camel"):
    # The project's code may run. Without this, the digests are of what ketch wrote for the person.
    is_trusted: bool = False
    digests: list[str] = []

    def covers(self, part: TrustPart) -> bool:
        return not part.content or part.digest() in self.digests


class _Store(msgspec.Struct):
    version: int = 1
    projects: dict[str, Grant] = {}


def settings_part(file_name: str, values: dict[str, Any]) -> TrustPart:
    sensitive = {
        key: value
        for key, value in sorted(values.items())
        if key in _LIMITS or _harmless_share(key, value, None) != value
    }
    if "permissions" in sensitive:
        sensitive["permissions"] = {"allow": sensitive["permissions"]["allow"]}
    return TrustPart(f".ketch/{file_name}", sensitive)


def filters_part(text: str) -> TrustPart:
    """Filters decide what the model is told, so every line of them needs trust."""
    return TrustPart(f".ketch/{FILTERS_FILE}", {"lines": text.split("\n")} if text.strip() else {})


def restricted(values: dict[str, Any], below: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """What an untrusted layer may set, and the keys that lose something."""
    shares = {key: _harmless_share(key, value, below.get(key)) for key, value in values.items()}
    ignored = [key for key, value in values.items() if shares[key] != value]
    kept = {key: share for key, share in shares.items() if share is not msgspec.UNSET}
    return kept, [{"permissions": "permissions.allow"}.get(key, key) for key in ignored]


def _harmless_share(key: str, value: Any, value_below: Any) -> Any:
    if key == "permissions":
        return {kind: rules for kind, rules in value.items() if kind != "allow" or not rules}
    if key == "permissionRules":
        return [rule for rule in value if rule["behavior"] != "allow"]
    if key == "model":
        is_harmless = not str(value).startswith("local/")  # that fetches and loads a file
    elif key in _LIMITS:
        is_harmless = not value_below or 0 < (value or 0) <= value_below  # null and 0 lift it
    else:
        is_harmless = key in _HARMLESS_KEYS or (key, value) in _TIGHTENINGS or value in ([], {})
    return value if is_harmless else msgspec.UNSET


def look_up(paths: Paths) -> Grant:
    return _read(paths).projects.get(_key(paths), Grant())


def grant(paths: Paths, parts: Sequence[TrustPart], whole_project: bool = True) -> None:
    fresh = [part.digest() for part in parts if part.content]

    def add(store: _Store) -> None:
        given = store.projects.setdefault(_key(paths), Grant())
        given.is_trusted |= whole_project
        older = [digest for digest in given.digests if digest not in fresh]
        given.digests = [*older, *fresh][-_KEPT_DIGESTS:]

    if fresh or whole_project:
        _change(paths, add)


def revoke(paths: Paths) -> None:
    _change(paths, lambda store: store.projects.pop(_key(paths), None))


def _key(paths: Paths) -> str:
    return well_formed(str(paths.repository()))


def _read(paths: Paths) -> _Store:
    path = paths.home / "trust.json"
    text = userfiles.read_text(path) or ""
    try:
        return msgspec.json.decode(text, type=_Store) if text.strip() else _Store()
    except msgspec.DecodeError as error:
        raise UsageError(f"{path} is damaged ({error}). Delete it, and trust again.") from error


def _change(paths: Paths, change: Callable[[_Store], object]) -> None:
    make_private_folder(paths.home)
    path = absolute(paths.home / "trust.json")
    try:
        with write_lock(path):
            store = _read(paths)
            change(store)
            replace_content(path, msgspec.json.format(msgspec.json.encode(store)), 0o600)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from error
