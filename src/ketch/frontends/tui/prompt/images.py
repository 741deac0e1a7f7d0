"""Images from a dropped path, or from the clipboard. It all blocks, so the engine scales them."""

import os
import re
import shlex
from pathlib import Path
from urllib.parse import unquote

from ketch.engine.image_kinds import MAX_IMAGE_BYTES, image_block
from ketch.errors import UsageError
from ketch.frontends.tui import clipboard
from ketch.frontends.tui.prompt.draft import Image

_SUFFIX = r"(?i)\.(png|jpe?g|gif|webp)$"


def looks_dropped(text: str) -> bool:
    """Whether a paste may be what a terminal types for dropped images. This does not block."""
    is_path = re.match(r"""\s*['"]?(/|~/|file://)""", text) is not None
    return is_path and len(text) < 10_000 and bool(re.search(_SUFFIX, text.strip(" \n\r'\"")))


def dropped(text: str) -> list[Image]:
    """The images that a paste names, if it names nothing else."""
    try:
        words = shlex.split(text)
    except ValueError:
        words = []  # an apostrophe in a name that is not quoted
    for names in ([text.strip()], words):
        paths = [_path(name) for name in names]
        if paths and all(re.search(_SUFFIX, p.name) and os.path.isfile(p) for p in paths):  # noqa: PTH113
            return [_load(path) for path in paths]
    return []


def from_clipboard() -> Image:
    data = clipboard.read_image()
    if not data:
        raise UsageError("There is no image in the clipboard. Over SSH, give its path instead.")
    image_block(data)
    return Image(data, "clipboard")


def _path(name: str) -> Path:
    if name.startswith("file://"):
        name = unquote(name.removeprefix("file://"))
    return Path(os.path.expanduser(name))  # noqa: PTH111


def _load(path: Path) -> Image:
    with path.open("rb") as file:
        data = file.read(MAX_IMAGE_BYTES + 1)
    image_block(data)
    return Image(data, path.name)
