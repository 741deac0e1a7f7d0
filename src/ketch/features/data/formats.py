"""Tell a file's format, and name the formats that cannot be read."""

import json
import re
from pathlib import Path
from typing import Literal

from ketch.features.data.problems import RefusalError

Format = Literal["csv", "tsv", "json", "jsonl"]

_BY_EXTENSION: dict[str, Format] = {
    ".csv": "csv",
    ".psv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".json": "json",
    ".geojson": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}
_EXPORT = "Export it as CSV first."
_FOREIGN = {
    rb"(?s)PK\x03\x04.*(xl/|\[Content_Types\])": f"an Office file, such as .xlsx. {_EXPORT}",
    rb"(?s)PK\x03\x04.*opendocument": f"an OpenDocument file, such as .ods. {_EXPORT}",
    rb"PK\x03\x04": "a zip archive. Unpack it first.",
    rb"\xd0\xcf\x11\xe0": f"an old or encrypted Office file, such as .xls. {_EXPORT}",
    rb"PAR1[\x00-\x08\x10-\x1f]": f"a Parquet file. {_EXPORT}",
    rb"ARROW1\0": f"an Arrow file. {_EXPORT}",
    rb"SQLite format 3\0": "an SQLite database. Query it with sqlite3.",
    rb"\x1f\x8b": "compressed with gzip. Unpack it first, as with gunzip -k.",
    rb"BZh\d1AY&SY": "compressed with bzip2. Unpack it first.",
    rb"\xfd7zXZ": "compressed with xz. Unpack it first.",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it first.",
    rb"%PDF-": "a PDF. Use Read.",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype html|html[\s>])": "HTML or XML. Use Read.",
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the data with git lfs pull.",
}
_JSON_START = r'\s*(\{\s*["}]|\[\s*([\[\]{"]|(-?\d[\d.eE+-]*|true|false|null)\s*[,\]]))'


def refuse_foreign(start: bytes) -> None:
    for signature, what in _FOREIGN.items():
        if re.match(signature, start):
            raise RefusalError("unsupported_format", f"it is {what}")


def of_name(path: Path, head: str) -> Format | None:
    named = _BY_EXTENSION.get(path.suffix.lower())
    # Many programs write JSON Lines to a .json file.
    return "jsonl" if named == "json" and _has_several_values(head) else named


def of_json_content(head: str) -> Format | None:
    if not re.match(_JSON_START, head):
        return None
    return "jsonl" if _has_several_values(head) else "json"


def _has_several_values(head: str) -> bool:
    text = head.lstrip()
    try:
        _, end = json.JSONDecoder(parse_int=str).raw_decode(text)
    except (ValueError, RecursionError):
        return False  # the reader says what is wrong, if anything is
    return re.match(r"[ \t]*[\r\n]\s*[\[{]", text[end:]) is not None
