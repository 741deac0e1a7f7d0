"""Named keys, as models write them and as tmux does."""

import re

from ketch.errors import ToolError

_NAMES = (
    *("Enter", "Tab", "BTab", "Escape", "Space", "BSpace", "Up", "Down", "Left", "Right"),
    *("Home", "End", "PageUp", "PageDown", *(f"F{number}" for number in range(1, 13))),
)
_SPELLINGS = {name.lower(): name for name in _NAMES} | {
    "return": "Enter",
    "esc": "Escape",
    "backspace": "BSpace",
    "delete": "DC",
    "dc": "DC",
    "insert": "IC",
    **{f"arrow{name.lower()}": name for name in ("Up", "Down", "Left", "Right")},
}
_MODIFIERS = {"c": "C-", "ctrl": "C-", "control": "C-", "m": "M-", "alt": "M-", "meta": "M-"}
_MODIFIERS |= {"s": "S-", "shift": "S-"}
_MODIFIER = re.compile(rf"({'|'.join(_MODIFIERS)})[-+](?=.)", re.IGNORECASE | re.ASCII)
# Ctrl+C abandons a line, and Ctrl+D adds nothing to one.
_AS_TEXT = {"Enter": "\n", "Space": " ", "C-c": "\n", "C-d": ""}
# Stands for a key whose effect on the line is not known.
UNKNOWN_KEY = "\x1b"


def tmux_name(written: str) -> str:
    """One printable character stands for itself. tmux would type an unknown name as text."""
    if len(written) == 1 and written.isprintable():
        return written
    rest, modifiers = re.sub(r"^\^", "C-", written), set()
    while found := _MODIFIER.match(rest):
        modifiers.add(_MODIFIERS[found[1].lower()])
        rest = rest[found.end() :]
    prefix = "".join(sorted(modifiers))
    if name := _SPELLINGS.get(rest.lower()):
        return "BTab" if prefix + name == "S-Tab" else prefix + name
    if prefix in ("C-", "C-M-") and re.fullmatch(r"[A-Za-z@\[\]\\^_]", rest):
        return prefix + rest.lower()
    if prefix == "M-" and re.fullmatch(r"[A-Za-z0-9.<>/]", rest):
        return prefix + rest
    raise ToolError(
        f"There is no key {written[:40]!r}. Use one character, or a name such as Enter, Tab, "
        "Escape, Backspace, Up, PageDown, F1, C-c or M-x. Words go in `text`."
    )


def as_text(key: str) -> str:
    """What a key adds to the line that a shell is reading."""
    return key if len(key) == 1 else _AS_TEXT.get(key, UNKNOWN_KEY)
