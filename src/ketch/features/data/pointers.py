"""Follow a JSON Pointer (RFC 6901) through a document that is being read."""

import re
from collections.abc import Callable
from urllib.parse import unquote

from ketch.features.data.json_nodes import Node, as_branch
from ketch.features.data.json_stream import MAX_DEPTH
from ketch.features.data.problems import RefusalError
from ketch.features.data.showing import NAME_WIDTH, Display
from ketch.text import counted

_LISTED_KEYS = 30


def parse(pointer: str) -> list[str]:
    if pointer.startswith("#"):
        pointer = unquote(pointer[1:])
    if not re.fullmatch(r"(/([^/~]|~[01])*+)*+", pointer) or pointer.count("/") > MAX_DEPTH:
        reason = "a pointer looks like /users/0/name, with ~1 for a / in a key and ~0 for a ~."
        raise RefusalError("bad_argument", reason)
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]


def written(steps: list[str]) -> str:
    return "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in steps)


def visit(
    node: Node, steps: list[str], action: Callable[[Node], None], display: Display, depth: int = 0
) -> None:
    """Run the action on the node that the steps lead to, and read on to the end of `node`."""
    if depth == len(steps):
        action(node)
        return
    here = written(steps[:depth]) or "the root"
    branch = as_branch(node)
    if branch is None:
        raise RefusalError("no_such_pointer", f"{here} is neither an object nor an array.")
    was_found, count = False, 0
    keys: list[str] = []
    for key, child in branch.children:
        count += 1
        if str(key) == steps[depth]:
            if was_found:
                reason = f"{here} has the key {key} twice. Select {here} to see both."
                raise RefusalError("duplicate_key", reason)
            was_found = True
            visit(child, steps, action, display, depth + 1)
        elif isinstance(key, str) and count <= _LISTED_KEYS:
            keys.append(display.text(key, NAME_WIDTH))
    if not was_found:
        has = counted(count, "key" if branch.is_object else "item")
        listed = f": {', '.join(keys)}{', …' if count > len(keys) else ''}" if keys else ""
        hint = " For the root, leave pointer out." if steps == [""] else ""
        reason = f'{here} has no "{steps[depth]}". It has {has}{listed}.{hint}'
        raise RefusalError("no_such_pointer", reason)
