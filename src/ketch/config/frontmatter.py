"""Markdown files that may start with YAML front matter."""

import re
from typing import Any

import msgspec

from ketch.config import simple_yaml
from ketch.errors import UsageError
from ketch.text import one_line

MAX_HEADER_CHARACTERS = 20_000
_HEADER = re.compile(
    r"\A[\s\ufeff]*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$\n?", re.DOTALL | re.MULTILINE
)
_CRAMPED_KEY = re.compile(r"^([A-Za-z][\w-]*):(?=[^\s/])", re.MULTILINE)
# Up to the next key. Within an example, a line such as `user: ...` is none.
_DESCRIPTION = r"(?ims)^description:((?:<example>(?:(?!<example>).)*?</example>|(?!\n[\w-]+:).)*+)"
_PLAIN_VALUE = re.compile(r"^([ \t]*(?:[\w-]+:|-)[ \t]+)([^\s\"'|>].*)", re.MULTILINE)


class Document(msgspec.Struct, frozen=True):
    source: str
    fields: dict[str, Any]
    body: str

    def strings(self, key: str) -> list[str]:
        """A field as a list, whether it was written as one or with commas."""
        value = self.fields.get(key) or []
        if isinstance(value, str):
            value = _split_at_commas(value)
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise UsageError(f"{self.source}: {key} must be a list of text values.")
        return [item.strip().strip("\"'") for item in value if item.strip()]


def _split_at_commas(text: str) -> list[str]:
    """A comma inside braces or brackets is part of a glob or a rule."""
    items = [""]
    for stretch in re.findall(r"[^{(})]*+[{(})]?", text):
        first, *others = [stretch] if stretch.endswith(("}", ")")) else stretch.split(",")
        items[-1] += first
        items += others
    return items


def header_of(text: str) -> str:
    match = _HEADER.match(text)
    return match[1] if match else ""


def split(text: str, source: str) -> tuple[str, str]:
    """The front matter as it is written, and the text below it."""
    match = _HEADER.match(text)
    if match is None and re.match(r"\s*---[ \t]*\n[\w-]+:", text):
        raise UsageError(f"{source}: the front matter has no closing --- line.")
    return (match[1], text[match.end() :].strip()) if match else ("", text.strip())


def parse(text: str, source: str) -> Document:
    header, body = split(text, source)
    if len(header) > MAX_HEADER_CHARACTERS:
        raise UsageError(f"{source}: front matter is over {MAX_HEADER_CHARACTERS} characters.")
    fields = _load(header, source) if header else None
    if fields is None or isinstance(fields, dict):
        return Document(source, fields or {}, body)
    return Document(source, {}, text.strip())  # prose between two horizontal rules


def _load(header: str, source: str) -> object:
    header = header.replace("\u00a0", " ")  # as copied from a web page
    header = _CRAMPED_KEY.sub(r"\1: ", header)
    if (fields := simple_yaml.load(header)) is not None:
        return fields
    try:
        return _load_yaml(header, source)
    except UsageError:
        if (fields := _around_description(header, source)) is None:
            raise
        return fields


def _around_description(header: str, source: str) -> dict[str, Any] | None:
    """Descriptions are written as prose, with quotes, colons and examples over many lines."""
    found = re.search(_DESCRIPTION, header)
    if found is None:
        return None
    blanked = header[: found.start()] + "\n" * found[0].count("\n") + header[found.end() :]
    others = _load_yaml(blanked, source) or {}
    return (
        others | {"description": " ".join(found[1].split())} if isinstance(others, dict) else None
    )


def _load_yaml(header: str, source: str) -> object:
    import yaml

    from ketch.config import full_yaml

    try:
        try:
            return full_yaml.load(header)
        except yaml.YAMLError:
            # People write `paths: **/*.py`, tabs, and colons in descriptions.
            return full_yaml.load(_PLAIN_VALUE.sub(_quoted_if_needed, header.expandtabs(2)))
    except yaml.MarkedYAMLError as error:
        # The mark counts from 0, and from below the opening line.
        place = f", line {error.problem_mark.line + 2}" if error.problem_mark else ""
        raise UsageError(f"{source}{place}: unreadable front matter: {error.problem}.") from error
    except (yaml.YAMLError, full_yaml.LimitError) as error:
        raise UsageError(f"{source}: unreadable front matter: {one_line(str(error))}") from error


def _quoted_if_needed(match: re.Match[str]) -> str:
    import yaml

    from ketch.config import full_yaml

    try:
        full_yaml.load(match[0])
    except yaml.YAMLError:
        value = re.sub(r"\s#.*", "", match[2]).rstrip()
        if value.startswith("[") and value.endswith("]"):
            value = value[1:-1]  # Document.strings splits it
        return match[1] + "'" + value.replace("'", "''") + "'"
    return match[0]
