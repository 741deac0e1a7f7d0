"""Replace, insert and delete cells in the text of a valid notebook."""

import re

from ketch.features.files import json_splice
from ketch.features.files.json_splice import Style
from ketch.features.files.notebook import Cell, Lines

_CELL_DEPTH = 2
_NOT_RUN: dict[str, object] = {"execution_count": None, "outputs": []}


def replaced(text: str, position: int, old: Cell, kind: str, source: str) -> str:
    style = Style.of(text)
    item = json_splice.items(text, _cells_opening(text))[position]
    cell = text[item.start : item.end]
    values: dict[str, object] = {"cell_type": kind}
    if source != old.text:
        values["source"] = source if isinstance(old.source, str) else _lines(source)
    if kind == "code":
        values |= _NOT_RUN  # the outputs were those of the old code
    for key in ["attachments"] if kind == "code" else _NOT_RUN:
        cell = json_splice.without_member(cell, 0, key)
    for key, value in values.items():
        cell = style.with_member(cell, 0, key, value, _CELL_DEPTH + 1)
    return text[: item.start] + cell + text[item.end :]


def inserted(text: str, position: int, cell_id: str | None, kind: str, source: str) -> str:
    cell: dict[str, object] = {"cell_type": kind, "metadata": {}, "source": _lines(source)}
    if cell_id:
        cell["id"] = cell_id
    if kind == "code":
        cell |= _NOT_RUN
    style = Style.of(text)
    written = style.written(dict(sorted(cell.items())), _CELL_DEPTH)
    return style.inserted(text, _cells_opening(text), position, written, _CELL_DEPTH)


def deleted(text: str, position: int) -> str:
    return json_splice.removed(text, _cells_opening(text), position)


def _cells_opening(text: str) -> int:
    cells = json_splice.member(text, json_splice.skip_space(text, 0), "cells")
    assert cells is not None
    return cells.value_start


def _lines(source: str) -> Lines:
    return re.findall(r"[^\n]*\n|[^\n]+", source)
