"""Tell a file's type, by its extension or else by its content."""

import re
from pathlib import Path
from typing import Literal

from ketch.features.code.languages import BY_SUFFIX
from ketch.features.data import dialect, formats

Kind = Literal["code", "table", "json", "jsonl", "log", "prose"]
ANALYSTS: dict[Kind, str] = {
    "code": "analyst-code",
    "table": "analyst-data",
    "json": "analyst-json",
    "jsonl": "analyst-json",
    "log": "analyst-text",
    "prose": "analyst-text",
}
_UNPARSED_CODE = (
    *("rb", "php", "cs", "kt", "kts", "swift", "scala", "lua", "pl", "r", "jl", "hs", "ml", "ex"),
    *("exs", "erl", "clj", "dart", "zig", "sh", "bash", "zsh", "ps1", "sql", "vue", "svelte"),
    *("css", "scss", "proto", "tf"),
)
_TEXTS = ("md", "markdown", "rst", "adoc", "tex", "html", "xml", "yaml", "yml", "toml", "ini")
_OF_FORMAT: dict[str, Kind] = {"csv": "table", "tsv": "table", "json": "json", "jsonl": "jsonl"}
_CODE_LINE = re.compile(r"(def|class|func|function|fn|import|package|#include)\b.*[({:;>\"]\s*$")
_LOG_LINE = re.compile(r".{0,60}?(\d\d:\d\d:\d\d|\b(DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b)")
_JUDGED_LINES = 50


def kind_of(path: Path, head: str) -> Kind:
    suffix = path.suffix[1:].lower()
    if suffix in BY_SUFFIX or suffix in _UNPARSED_CODE:
        return "code"
    if suffix in _TEXTS:
        return "prose"
    if found := formats.of_name(path, head) or formats.of_json_content(head):
        # What jq prints is a series of values too, each over several lines.
        is_indented = found == "jsonl" and re.match(r"\s*[\[{][ \t]*\r?\n\s", head)
        return "json" if is_indented else _OF_FORMAT[found]
    if ".log" in path.suffixes:  # app.log.1 too
        return "log"
    return _of_content(head)


def _of_content(head: str) -> Kind:
    lines = [line for line in head.split("\n")[:_JUDGED_LINES] if line.strip()]
    if head.startswith("#!") or sum(bool(_CODE_LINE.match(line)) for line in lines) > 1:
        return "code"
    # A log's lines may hold as many commas each, but its first is no header.
    if _is_table(lines) and not _LOG_LINE.match(lines[0]):
        return "table"
    logged = sum(bool(_LOG_LINE.match(line)) for line in lines)
    return "log" if logged * 3 > len(lines) else "prose"


def _is_table(lines: list[str]) -> bool:
    if len(lines) < 3:
        return False
    plain = [line.replace("\r", "") + "\n" for line in lines]
    rows = list(dialect.sniff("".join(plain), "", None).reader(plain, strict=False))
    alike = sum(len(row) == len(rows[0]) for row in rows)
    has_labels = all(len(cell.split()) <= 4 for cell in rows[0])
    return len(rows[0]) > 1 and has_labels and alike >= len(rows) * 0.9
