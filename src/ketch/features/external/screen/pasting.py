"""Text as it must be pasted, for Claude Code to take it as nothing but text."""

import os
import re
from pathlib import Path

# Any of these could end the paste, and make keys of what follows.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# What it takes for a command, also when it is pasted.
_COMMAND = re.compile(r"(?i)[\W_]*?[/!#&?]|\W*(?:exit|quit|w?q)\W*$")
_MENTION = re.compile(r'(?<![\w\\])@(?=("[^"]{1,4096}"|\S{1,4096}))')


def plain(text: str) -> str:
    return _CONTROLS.sub("\ufffd", re.sub(r"\r\n?", "\n", text)).strip()


def message(text: str, folder: Path) -> str:
    """It blocks. With the last space, Enter neither completes a word nor follows a backslash."""

    def escaped(mention: re.Match[str]) -> str:
        return "\\@" if _is_attached(mention[1], folder) else "@"

    text = _MENTION.sub(escaped, plain(text))
    return f"Message: {text} " if _COMMAND.match(text) else f"{text} "


def _is_attached(mentioned: str, folder: Path) -> bool:
    """Claude Code would read a file or an MCP resource, with no call that a rule could stop."""
    name = mentioned.strip('"').partition("#")[0]
    names = {name, re.sub(r"(?a)\W{1,100}$", "", name)} - {""}
    paths = [folder / os.path.expanduser(each) for each in names]  # noqa: PTH111
    return bool(re.search(r"\w:\S", name)) or any(map(os.path.lexists, paths))
