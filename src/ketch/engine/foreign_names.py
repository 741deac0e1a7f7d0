"""Turn the names of servers and plugins into names that models and slash commands accept."""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable

MAX_TOOL_NAME = 64
PLUGIN_PREFIX = "plugin_"
_MAX_LABEL = 32


def labels(servers: Iterable[str]) -> dict[str, str]:
    """What stands for each server in `mcp__<label>__<tool>`."""
    return _distinct(servers, _as_label, _MAX_LABEL)


def tool_names(prefix: str, tools: Iterable[str]) -> dict[str, str]:
    short = _distinct(tools, _as_word, MAX_TOOL_NAME - len(prefix))
    return {tool: prefix + name for tool, name in short.items()}


def command_names(prompts: Iterable[str]) -> dict[str, str]:
    return _distinct(prompts, lambda name: _as_word(name).lower(), MAX_TOOL_NAME)


def plugin_name(stem: str) -> str:
    """Empty if the file's name has nothing to make one of."""
    name = re.sub(r"[^a-z0-9_-]+", "-", stem.lower()).strip("-")
    return name[: MAX_TOOL_NAME - len(PLUGIN_PREFIX)]


def _as_word(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def _as_label(name: str) -> str:
    """With `__` in a label, a rule for the server `a` would cover the server `a__b`."""
    return re.sub(r"__+", "_", _as_word(name)).strip("_")


def _distinct(names: Iterable[str], clean: Callable[[str], str], width: int) -> dict[str, str]:
    """A name that needs no change keeps itself. Where others clash, each gets a checksum."""
    cleaned = {name: clean(name) for name in names}
    claims = Counter(cleaned.values())
    chosen = {
        name: word
        for name, word in cleaned.items()
        if 0 < len(word) <= width and (word == name or claims[word] == 1)
    }
    taken = set(chosen.values())
    for name in sorted(cleaned.keys() - chosen.keys()):
        checksum = zlib.crc32(name.encode("utf-8", "replace"))
        while (word := f"{cleaned[name][: width - 7]}-{checksum % 16**6:06x}") in taken:
            checksum += 1
        taken.add(word)
        chosen[name] = word
    return chosen
