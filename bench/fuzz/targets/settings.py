"""Settings files: no byte is lost, `json` agrees, what passes loads, an edit changes one key."""

import copy
import json
import random
import re
from contextlib import suppress
from typing import Any

import msgspec

from ketch.config import editing, jsonc, layers, userfiles
from ketch.config.settings import Settings
from ketch.config.validation import Checker, field_types, value_from_text
from ketch.errors import UsageError

SEEDS = [
    '{"model": "a", "maxTurns": 3, "denyTools": ["Bash"], "models": {"m": {"inputPrice": 1.5}}}',
    '\ufeff// é\r\n{\r\n\t"providers": {"p": {"apiKey": "$K"}}, /* b */\r\n\t"hooks": {}, # c\r\n}',
    '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "a"}]}]}, "theem": null}',
    '{"mcpServers": {"s": {"command": "a", "env": {"A": "b"}}}, "permissions": {"deny": []}}',
    '{"sensors": [{"name": "a", "command": "b", "match": ["c"]} // d\n]}',
    '# coding: latin-1\n{"theme": "a"}',
    '{\0"\0a\0"\0:\x001\0}\0',
    "models.gpt-4.1.inputPrice=2",
    'denyTools=["a"]',
]
WORDS = [
    *(f'"{key}"' for key in field_types(Settings)),
    *("null", "true", "-1", "0", "1e999", "9" * 30, "[]", "{}", '""', '"\\ud800"', '"\\u0000"') * 3,
    *("//", "/*", "*/", "#", ",", "\r", "\n", "\u2028", "\u00a0", "\ufeff", "[", '{"a":') * 2,
    *("utf-7", "idna", "punycode", "unicode_escape", "iso2022_jp", "hz", "cp037", "shift_jis"),
]


def parse(data: bytes) -> dict[str, Any] | None:
    with suppress(UsageError):
        dotted, _, typed = data.decode("utf-8", "surrogateescape").partition("=")
        key, annotation = editing.parse_key(dotted)
        return Checker(str).check(jsonc.nested(key, value_from_text(typed, annotation)))
    with suppress(UsageError):
        return layers.check_text(userfiles.decode(data, "f").text, "f", [])
    return None


def check(data: bytes) -> None:
    if (values := parse(data)) is not None:
        msgspec.convert(values, Settings)
    try:
        file = userfiles.decode(data, "f")
    except UsageError:
        return
    assert file.encoding.encode(file.text) == data, f"{file.encoding} changes the bytes"
    try:
        root = jsonc.parse(file.text, "f")
    except UsageError as error:
        is_stricter = re.search("twice|whole characters|nesting", str(error))
        assert is_stricter or by_json(file.text) is None or re.search(r"\d{100}", file.text), error
        return
    if root is not None:
        assert by_json(file.text) in (None, root.value), "json reads another value"
    if root is None or isinstance(root.value, dict):
        check_edits(file.text, root.value if root else {}, random.Random(data))


def by_json(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_constant=int)  # which refuses NaN and Infinity
    return None


def check_edits(text: str, before: dict[str, Any], chance: random.Random) -> None:
    wanted = holder = copy.deepcopy(before)
    path = [chance.choice([*holder, "new"])]
    while isinstance(holder.get(path[-1]), dict) and chance.random() < 0.8:
        holder = holder[path[-1]]
        path.append(chance.choice([*holder, "new"]))
    old = holder.get(path[-1])
    if isinstance(old, list) and "item" not in old:
        edited = jsonc.with_items(text, "f", path, ["item"])
        old.append("item")
    else:
        edited = jsonc.with_value(text, "f", path, "*/ é")
        holder[path[-1]] = "*/ é"
    root = jsonc.parse(edited, "the edited file")
    assert root and root.value == wanted, f"setting {path} gives {edited!r}"
    if old is None and path[-1] == "new":
        remaining = iter(edited)
        assert all(character in remaining for character in text), "adding a key lost some text"
    parent = root
    for key in path[:-1]:
        parent = parent.members[key]
    del holder[path[-1]]
    shorter = jsonc.parse(jsonc.without_member(edited, parent, path[-1]), "the shortened file")
    assert shorter and shorter.value == wanted, f"removing {path} changes another key"
