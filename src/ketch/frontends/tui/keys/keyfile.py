"""Read keybindings.json. What is wrong in it is reported and skipped, and the rest applies."""

import re
from collections.abc import Collection
from pathlib import Path

import msgspec

from ketch.config import jsonc, userfiles
from ketch.errors import UsageError
from ketch.frontends.tui.keys.keymap import Binding, Context, Keymap
from ketch.text import did_you_mean

MAX_BINDINGS = 1000
DIALOG_ACTIONS = {
    "accept": "Choose",
    "previous": "Move up",
    "next": "Move down",
    "page_up": "Scroll up",
    "page_down": "Scroll down",
    "switch": "Switch the scope of a setting",
}
_RESERVED = ("ctrl+c", "escape")
_MODIFIERS = ("alt", "ctrl", "meta", "shift", "super")
_NAMED = (
    *("enter", "tab", "space", "backspace", "delete", "insert", "escape", "underscore"),
    *("up", "down", "left", "right", "home", "end", "pageup", "pagedown"),
    *(f"f{number}" for number in range(1, 25)),
)
_SPELLINGS = {
    "esc": "escape",
    "return": "enter",
    "control": "ctrl",
    "option": "alt",
    "cmd": "super",
    "_": "underscore",
    "del": "delete",
    "pgup": "pageup",
    "pgdn": "pagedown",
}


class _Written(msgspec.Struct, forbid_unknown_fields=True):
    keys: str
    action: str | None
    context: Context = "global"


def defaults() -> list[Binding]:
    data = (Path(__file__).parent / "defaults.json").read_bytes()
    table = msgspec.json.decode(data, type=dict[Context, dict[str, list[str]]])
    return [
        Binding(tuple(keys.split()), action, context)
        for context, actions in table.items()
        for action, sequences in actions.items()
        for keys in sequences
    ]


def load(path: Path | None, actions: Collection[str]) -> tuple[Keymap, list[str]]:
    try:
        entries = _entries(path) if path else []
    except UsageError as error:
        return Keymap(defaults()), [f"{error} The default keys apply."]
    own: list[Binding] = []
    problems = []
    for place, value in entries:
        try:
            own.append(_checked(_binding(value, actions), own))
        except UsageError as error:
            problems.append(f"{place}: skipped. {error}")
    kept, lost = _without_overridden(defaults(), own)
    problems += [f"{path}: {problem}" for problem in lost]
    return Keymap([binding for binding in own if binding.action] + kept), problems


def _entries(path: Path) -> list[tuple[str, object]]:
    text = userfiles.read_text(path) or ""
    root = jsonc.parse(text, str(path))
    if root is None:
        return []
    if not isinstance(root.value, list) or len(root.value) > MAX_BINDINGS:
        raise UsageError(f"{path}: expected a list of up to {MAX_BINDINGS:,} bindings.")
    nodes = root.members.values()
    return [(f"{path}, line {jsonc.line_of(text, node.start)}", node.value) for node in nodes]


def _binding(value: object, actions: Collection[str]) -> Binding:
    try:
        written = msgspec.convert(value, _Written)
    except msgspec.ValidationError as error:
        raise UsageError(f"It needs keys, an action and a known context: {error}.") from error
    keys, action = tuple(map(_key, written.keys.split())), written.action or ""
    known = DIALOG_ACTIONS if written.context == "dialog" else actions
    is_command = action.startswith("/") and written.context != "dialog"
    if not keys or (written.context == "dialog" and len(keys) > 1):
        raise UsageError("A dialog takes single keys." if keys else "It names no keys.")
    if reserved := set(keys) & set(_RESERVED):
        raise UsageError(f"{reserved.pop()} cannot be rebound.")
    if action and action not in known and not is_command:
        raise UsageError(f"There is no action {action} here.{did_you_mean(action, known)}")
    is_typed = len(keys[0]) == 1 or keys[0] == "space"
    if is_typed and written.context in ("global", "prompt", "dialog"):
        cure = "Use the context normal or transcript."
        raise UsageError(f"{keys[0]} could no longer be typed. {cure}")
    return Binding(keys, action, written.context)


def _key(written: str) -> str:
    if len(written) == 1:
        return written
    parts = [_SPELLINGS.get(part, part) for part in re.split(r"[+-](?=.)", written.lower())]
    *modifiers, name = parts
    if not set(modifiers) <= set(_MODIFIERS) or not (name in _NAMED or re.fullmatch(r"\w", name)):
        raise UsageError(f"There is no key {written}.{did_you_mean(name, _NAMED)}")
    if modifiers == ["shift"] and len(name) == 1:
        return name.upper()
    return "+".join([*sorted(modifiers), name])


def _checked(binding: Binding, earlier: list[Binding]) -> Binding:
    for other in earlier:
        if _clash(binding, other) and binding.action and other.action and binding != other:
            keys = " ".join(other.keys)
            raise UsageError(f"It conflicts with {keys}, which is bound to {other.action}.")
    return binding


def _without_overridden(
    standard: list[Binding], own: list[Binding]
) -> tuple[list[Binding], list[str]]:
    """The defaults that are left, and the conflicts that the person may not have meant."""
    kept, displaced, problems = [], [], []
    for default in standard:
        rivals = [each for each in own if _clash(each, default) or _covers(each, default)]
        if not rivals:
            kept.append(default)
        elif all(rival.action for rival in rivals):  # or else it was unbound on purpose
            displaced.append((rivals[0], default))
    bound = {binding.action for binding in (*own, *kept)}
    for rival, default in displaced:
        is_same_key = (rival.keys, rival.context) == (default.keys, default.context)
        if rival.action != default.action and not (is_same_key and default.action in bound):
            problems.append(f"{_shown(rival)} conflicts with {_shown(default)}, which is now off.")
    return kept, problems


def _covers(own: Binding, default: Binding) -> bool:
    """A default of a narrower context would otherwise hide the person's global binding."""
    return own.context == "global" and default.context != "dialog" and own.keys[:1] == default.keys


def _clash(one: Binding, other: Binding) -> bool:
    shared = min(len(one.keys), len(other.keys))
    return one.context == other.context and one.keys[:shared] == other.keys[:shared]


def _shown(binding: Binding) -> str:
    return f"{' '.join(binding.keys)} ({binding.action})"
