"""What a Jupyter notebook holds, and the names by which tools know its cells."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec

from ketch.errors import ToolError
from ketch.features.files.textfile import digest, require_text
from ketch.text import human_size

MAX_READ_BYTES = 200_000_000
# The format allows a text whole or as a list of lines.
Lines = str | list[str]


class Output(msgspec.Struct, frozen=True):
    text: Lines = ""
    # By media type.
    data: dict[str, Any] = {}
    ename: str = ""
    evalue: str = ""
    traceback: list[str] = []


class Cell(msgspec.Struct, frozen=True):
    cell_type: str
    source: Lines = ""
    id: str | None = None
    outputs: list[Output] = []
    # By file name, and then by media type.
    attachments: dict[str, dict[str, Any]] | None = None

    @property
    def text(self) -> str:
        return "".join(self.source)

    @property
    def digest(self) -> str:
        return digest(self.text.encode("utf-8", "replace"))[:12]


class Notebook(msgspec.Struct, frozen=True):
    cells: list[Cell]
    nbformat_minor: int = 0
    metadata: dict[str, Any] = {}

    @property
    def language(self) -> str:
        for section, key in (("language_info", "name"), ("kernelspec", "language")):
            values = self.metadata.get(section)
            if isinstance(values, dict) and isinstance(values.get(key), str):
                return str(values[key])
        return ""

    def names(self) -> list[str]:
        """Each cell's id. One without an id of its own is named by its position."""
        counts = Counter(cell.id for cell in self.cells)
        names = []
        for at, cell in enumerate(self.cells):
            by_position = f"cell-{at}"
            while counts[by_position]:
                by_position += "x"
            names.append(cell.id if cell.id and counts[cell.id] == 1 else by_position)
        return names


def load(path: Path, name: str, unsaved: bytes | None) -> Notebook:
    """For reading only. It blocks."""
    size = path.stat().st_size if unsaved is None else len(unsaved)
    if size > MAX_READ_BYTES:
        raise ToolError(f"{name} is over {human_size(MAX_READ_BYTES)}, too large for cells.")
    data = path.read_bytes() if unsaved is None else unsaved
    return parse(require_text(data, name, size).decode_for_reading(data), name)


def parse(text: str, name: str) -> Notebook:
    try:
        value = json.loads(text)  # not msgspec, which refuses the NaN that plots leave behind
        if isinstance(value, dict) and "worksheets" in value:
            cure = "Convert it with `jupyter nbconvert --to notebook --inplace`."
            raise ToolError(f"{name} is in notebook format 3. {cure}")
        return msgspec.convert(value, Notebook, strict=False)
    except (ValueError, RecursionError) as error:
        raise ToolError(f"{name} is not a valid notebook ({error}).") from error
