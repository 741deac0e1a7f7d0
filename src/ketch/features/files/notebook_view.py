"""Show a notebook as cells, with its outputs trimmed and its images attached."""

import binascii
import json
import re
from base64 import b64decode
from typing import Any

import msgspec

from ketch.engine.secrets import Secrets
from ketch.errors import ToolError
from ketch.features.files.notebook import Cell, Notebook, Output
from ketch.text import byte_length, counted, one_line, printable

_OUTPUT_CHARACTERS = 1500
_MAX_IMAGES = 8
_FOOTER_BYTES = 300
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_TEXT_TYPES = ("text/markdown", "text/plain", "text/latex", "application/json", "text/html")


class Shown(msgspec.Struct):
    text: str
    images: list[bytes] = []
    # The digest of each cell's source, by its name.
    cells: dict[str, str] = {}
    is_trimmed: bool = False


def show(notebook: Notebook, first: int, count: int | None, room: int, secrets: Secrets) -> Shown:
    """The cells from number `first` that fit. One that is asked for alone gets all the room."""
    total, names = len(notebook.cells), notebook.names()
    if first > max(total, 1):
        raise ToolError(f"The notebook has only {counted(total, 'cell')}.")
    kind = f"{one_line(notebook.language, 30)} notebook".strip()
    page = Shown(f"[{kind}, {counted(total, 'cell')}. Change cells with NotebookEdit.]")
    room -= _FOOTER_BYTES + len(page.text)
    output_room = room // 2 if count == 1 else min(_OUTPUT_CHARACTERS, room // 2)
    for at in range(first - 1, min(total, first - 1 + (count or total))):
        cell = _cell(notebook.cells[at], f"{at + 1} id={names[at]}", output_room, secrets)
        room -= byte_length(cell.text) + 1
        if page.cells and (room < 0 or len(page.images) + len(cell.images) > _MAX_IMAGES):
            break
        page.text += f"\n{cell.text}"
        page.images += cell.images
        page.cells[names[at]] = notebook.cells[at].digest
        page.is_trimmed |= cell.is_trimmed
    if page.is_trimmed and count != 1:
        page.text += "\n[For more of an output, give its cell's number as offset, and limit=1.]"
    if (following := first + len(page.cells)) <= total:
        page.text += f"\n[Go on with offset={following}.]"
    return page


def _cell(cell: Cell, label: str, room: int, secrets: Secrets) -> Shown:
    shown = Shown(f"[{label} {cell.cell_type}]\n{cell.text}".removesuffix("\n"))
    for name, bundle in (cell.attachments or {}).items():
        shown.text += f"\n[attachment {name}] {_image(bundle, shown.images)}"
    pieces = [_output(output, shown.images) for output in cell.outputs]
    # A progress bar draws its line again and again.
    rows = [row.rstrip("\r").rpartition("\r")[2] for row in "".join(pieces).split("\n")]
    # Before the cut, since half of a secret would not be recognised.
    text = secrets.redact(printable("\n".join(rows))).rstrip()
    if len(text) > room:
        shown.is_trimmed = True
        left_out = f"[{len(text) - room} characters left out]"
        text = f"{text[: room // 2]}\n{left_out}\n{text[-(room // 2) :]}"
    if text:
        shown.text += f"\n[output]\n{text}"
    return shown


def _output(output: Output, images: list[bytes]) -> str:
    if output.text:
        return "".join(output.text)
    if output.ename or output.traceback:
        summary, trace = f"{output.ename}: {output.evalue}", printable("\n".join(output.traceback))
        return f"{trace}\n" if summary in trace else f"{trace}\n{summary}\n".lstrip()
    if label := _image(output.data, images):
        return f"{label}\n"
    kind = next((kind for kind in _TEXT_TYPES if kind in output.data), None)
    if kind is None:
        return f"[{', '.join(output.data)}]\n" if output.data else ""
    text = _joined(output.data[kind])
    if "text/html" in output.data and re.fullmatch(r"<[\w.]+ (object|at 0x\w+)>", text):
        text = _joined(output.data["text/html"])  # the plain form only names the object
    return f"{text}\n"


def _image(bundle: dict[str, Any], images: list[bytes]) -> str:
    """Adds the bundle's image, if it has one, and returns what stands for it in the text."""
    kind = next((kind for kind in _IMAGE_TYPES if kind in bundle), None)
    if kind is None:
        return ""
    try:
        images.append(b64decode(_joined(bundle[kind]).encode("ascii", "replace")))
    except binascii.Error:
        return "[damaged image]"
    return "[image]"


def _joined(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "".join(value)
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
