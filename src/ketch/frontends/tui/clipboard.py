"""The desktop's clipboard, through whichever program it has. It all blocks."""

import os
import re
import shutil
import subprocess
import sys

_WAIT_SECONDS = 3
# By the variable that says there is such a desktop: how to write text, and how to read an image.
_PROGRAMS = {
    "WAYLAND_DISPLAY": (["wl-copy"], ["wl-paste", "--type", "image/png"]),
    "DISPLAY": (
        ["xclip", "-selection", "clipboard"],
        ["xclip", "-selection", "clipboard", "-target", "image/png", "-out"],
    ),
}
# They get nothing else, and so no key.
_VARIABLES = r"PATH|HOME|DISPLAY|WAYLAND_DISPLAY|XAUTHORITY|XDG_\w+|TMUX|LANG|LC_\w+"
_MAC = (["pbcopy"], ["osascript", "-e", "the clipboard as «class PNGf»"])


def write(text: str) -> None:
    """Beside OSC 52, which some terminals ignore, and which tmux drops unless told otherwise."""
    commands = [write for write, _ in _available()][:1]
    commands += [["tmux", "load-buffer", "-w", "-"]] if os.environ.get("TMUX") else []
    for command in commands:
        # No pipe for its output: these programs stay behind to serve the text.
        _run(command, text.encode("utf-8", "replace"), subprocess.DEVNULL)


def read_image() -> bytes:
    for _, command in _available():
        data = _run(command, b"", subprocess.PIPE)
        if as_hex := re.search(rb"data PNGf((?:[0-9A-F]{2})++)", data):
            return bytes.fromhex(as_hex[1].decode())
        if data.startswith(b"\x89PNG"):
            return data
    return b""


def _available() -> list[tuple[list[str], list[str]]]:
    pairs = [pair for variable, pair in _PROGRAMS.items() if os.environ.get(variable)]
    pairs = [_MAC] if sys.platform == "darwin" else pairs
    return [pair for pair in pairs if shutil.which(pair[0][0])]


def _run(command: list[str], given: bytes, stdout: int) -> bytes:
    if shutil.which(command[0]) is None:
        return b""
    environ = {name: value for name, value in os.environ.items() if re.fullmatch(_VARIABLES, name)}
    try:
        done = subprocess.run(
            command,
            input=given,
            stdout=stdout,
            stderr=subprocess.DEVNULL,
            env=environ,
            timeout=_WAIT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return b""  # a desktop that does not answer has no clipboard to speak of
    return done.stdout or b""
