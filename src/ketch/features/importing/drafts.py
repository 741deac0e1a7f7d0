"""One of ketch's settings files, and the changes that it is to get in one write."""

import copy
import json
from pathlib import Path
from typing import Any

import msgspec

from ketch.config import jsonc, layers, userfiles
from ketch.config.encoding import Encoding
from ketch.config.paths import absolute
from ketch.config.safewrite import replace_content, write_lock
from ketch.config.validation import KeyPath
from ketch.errors import UsageError


class Draft:
    def __init__(self, file: Path, is_shared: bool) -> None:
        """Raises UsageError if the file is not valid as it is."""
        self.file = file
        self._is_shared = is_shared
        self._loaded = _load(file)
        # What the person has set, and that with the changes.
        self.before = layers.check_text(self._loaded.text, str(file), [])
        self.after = copy.deepcopy(self.before)
        self.gets_secret = False
        self._values: dict[KeyPath, Any] = {}
        self._items: dict[KeyPath, list[Any]] = {}

    @property
    def is_changed(self) -> bool:
        return bool(self._values or self._items)

    def set(self, key: KeyPath, value: object) -> None:
        self._parent_of(key)[key[-1]] = self._values[key] = value

    def add(self, key: KeyPath, item: object) -> None:
        self._parent_of(key).setdefault(key[-1], []).append(item)
        self._items.setdefault(key, []).append(item)

    def save(self) -> None:
        """All or nothing, so that an allow rule never arrives without the deny rules beside it."""
        data = self._loaded.encoding.encode(self._new_text())
        if len(data) > userfiles.MAX_BYTES:
            raise UsageError(f"{self.file} would be too large for ketch to read.")
        target = absolute(self.file)
        target.parent.mkdir(parents=True, exist_ok=True)
        with write_lock(target):
            if _load(self.file).text != self._loaded.text:
                raise UsageError(f"{self.file} has changed since the preview. Import again.")
            if self.gets_secret and target.exists():
                target.chmod(target.stat().st_mode & 0o700)
            replace_content(target, data, 0o666 if self._is_shared else 0o600)

    def _parent_of(self, key: KeyPath) -> dict[str, Any]:
        parent = self.after
        for name in key[:-1]:
            parent = parent.setdefault(name, {})
        return parent

    def _new_text(self) -> str:
        text, name = self._loaded.text, str(self.file)
        # What starts empty is then filled with one entry on each line.
        containers: dict[KeyPath, object] = {
            key[:length]: {}
            for key in (*self._values, *self._items)
            for length in range(1, len(key))
        }
        for key, empty in (containers | {key: [] for key in self._items}).items():
            if value_at(self.before, key) is msgspec.UNSET:
                text = jsonc.with_value(text, name, key, empty)
        for key, value in self._values.items():
            text = jsonc.with_value(text, name, key, value)
        for key, items in self._items.items():
            text = _with_items(text, name, key, items)
        layers.check_text(text, name, [])
        return text


def _with_items(text: str, name: str, key: KeyPath, items: list[Any]) -> str:
    """The others copy the first one's layout, since placing each would parse the file anew."""
    text = jsonc.with_items(text, name, key, items[:1])
    node = jsonc.parse(text, name)
    assert node is not None
    for part in key:
        node = node.members[part]
    first = next(reversed(node.members.values()))
    gap = text[len(text[: first.start].rstrip()) : first.start]
    others = "".join(f",{gap}{json.dumps(item, ensure_ascii=False)}" for item in items[1:])
    return text[: first.end] + others + text[first.end :]


def value_at(values: Any, key: KeyPath, default: Any = msgspec.UNSET) -> Any:
    for name in key:
        if not isinstance(values, dict) or name not in values:
            return default
        values = values[name]
    return values


def _load(file: Path) -> userfiles.UserFile:
    return userfiles.load(file) or userfiles.UserFile("", Encoding())
