"""One memory, and its file. This is a stored format, which people also write by hand."""

import json
import re
import time
from datetime import UTC, datetime
from typing import Literal, get_args

import msgspec

from ketch.config import frontmatter
from ketch.errors import UsageError
from ketch.features.memory.places import Scope
from ketch.text import printable

Kind = Literal["user", "feedback", "project", "reference"]
MAX_NAME_BYTES = 120
MAX_FACTS = 500
MAX_FACT_CHARACTERS = 1000
_OWN_KEYS = ("name", "description", "type", "scope", "tags", "concepts", "updated_at", "facts")
_NOT_TEXT = r"(?i)null|yes|no|on|off|true|false"


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    description: str = ""
    type: Kind = "project"
    scope: Scope = "project"
    tags: list[str] = []
    concepts: list[str] = []
    # In UTC, so that it sorts as text.
    updated_at: str = ""
    facts: list[str] = []
    # The text below the front matter.
    notes: str = ""
    # The lines of the front matter that are not ketch's, which a change keeps.
    other_lines: list[str] = []


def as_name(written: str) -> str:
    name = re.sub(r"\s+", "-", written.strip().removesuffix(".md").lower())
    if not re.fullmatch(r"\w[\w.-]*", name) or len(name.encode()) > MAX_NAME_BYTES:
        raise UsageError("A memory's name is a few words of letters and digits, as in test-setup.")
    return name


def as_line(text: str) -> str:
    return " ".join(printable(text).split())


def now(seconds: float | None = None) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def parse(text: str, source: str, name: str, scope: Scope, changed: float) -> Entry:
    """Its file's name and folder count, not what it says of them. Every value is text."""
    header, notes = frontmatter.split(printable(text), source)
    fields, other_lines = _fields(header, source)
    for key in fields.keys() & {"type", "tags", "concepts", "updated_at"}:
        fields[key] = [re.sub(r"""\s+#[^"']*$""", "", line) for line in fields[key]]
    kind = _text(fields.get("type", [])).lower()
    entry = Entry(
        name=name,
        description=_text(fields.get("description", [])),
        type=next((each for each in get_args(Kind) if each == kind), "project"),
        scope=scope,
        tags=_labels(fields.get("tags", [])),
        concepts=_labels(fields.get("concepts", [])),
        updated_at=_moment(_text(fields.get("updated_at", []))) or now(changed),
        facts=_facts(fields.get("facts", []), source),
        notes=notes,
        other_lines=other_lines,
    )
    if not (entry.facts or entry.notes or entry.description):
        raise UsageError(f"{source} holds no facts.")
    return entry


def render(entry: Entry) -> str:
    lines = [f"name: {_quoted(entry.name)}", f"description: {_quoted(entry.description)}"]
    lines += [f"type: {entry.type}", f"scope: {entry.scope}"]
    for key, labels in (("tags", entry.tags), ("concepts", entry.concepts)):
        lines.append(f"{key}: [{', '.join(_quoted(each, in_list=True) for each in labels)}]")
    lines += [f"updated_at: {entry.updated_at}", *entry.other_lines]
    lines += ["facts:" if entry.facts else "facts: []"]
    lines += [f"  - {_quoted(fact)}" for fact in entry.facts]
    return "\n".join(["---", *lines, "---", *([entry.notes] if entry.notes else []), ""])


def _quoted(text: str, in_list: bool = False) -> str:
    """So that a YAML parser reads the same."""
    is_odd = re.search(r"[,:?\[\]{}#]" if in_list else r": |:$| #", text)
    is_plain = text[:1].isalpha() and text.isprintable() and not re.fullmatch(_NOT_TEXT, text)
    return text if is_plain and not is_odd else json.dumps(text, ensure_ascii=False)


def _fields(header: str, source: str) -> tuple[dict[str, list[str]], list[str]]:
    """The lines of each of ketch's keys, and all other lines."""
    fields: dict[str, list[str]] = {}
    others: list[str] = []
    current: list[str] | None = None
    for line in filter(str.strip, header.replace("\u00a0", " ").split("\n")):
        key = re.match(r"([\w-]+) *:(.*)", line)
        if key and key[1].lower() in _OWN_KEYS:
            if key[1].lower() in fields:
                raise UsageError(f"{source}: {key[1]} is given twice.")
            current = fields[key[1].lower()] = [key[2]]
        elif key or re.match(r" {0,2}#", line):  # one further in is part of a fact
            current = others if key else current
            others.append(line)
        elif current is not None and re.match(r"[\s*•-]", line):
            current.append(line)
        else:
            raise UsageError(f"{source}: {as_line(line)[:40]!r} is neither a key nor under one.")
    return fields, others


def _text(lines: list[str]) -> str:
    if lines and re.fullmatch(r"\s*[>|][+-]?\s*", lines[0]):
        return as_line(" ".join(lines[1:]))
    text = " ".join(line.strip() for line in lines).strip()
    if re.fullmatch(r'"(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"', text):
        text = json.loads(text, strict=False)
    elif re.fullmatch(r"'(?:[^']|'')*'", text):
        text = text[1:-1].replace("''", "'")
    return as_line(text)


def _items(lines: list[str]) -> list[str]:
    items = [lines[:1]]
    for line in lines[1:]:
        if bullet := re.match(r"\s*(?:[-*•](?:\s|$)|-(?=[^\W\d]))", line):
            items.append([line[bullet.end() :]])
        else:
            items[-1].append(line)
    return [text for item in items if (text := _text(item))]


def _in_brackets(text: str) -> list[str]:
    parts = re.findall(r"""\s*("(?:[^"\\]|\\.)*"|'(?:[^']|'')*'|[^,]+)""", text)
    return [label for part in parts if (label := _text([part]))]


def _labels(lines: list[str]) -> list[str]:
    if not lines or not lines[0].strip():
        return _items(lines)
    return _in_brackets(" ".join(lines).strip().removeprefix("[").removesuffix("]"))


def _facts(lines: list[str], source: str) -> list[str]:
    if not lines or not lines[0].strip().startswith("["):
        return _items(lines)
    if not lines[-1].rstrip().endswith("]"):
        raise UsageError(f"{source}: the list of facts has no closing ].")
    return _labels(lines)


def _moment(text: str) -> str:
    try:
        moment = datetime.fromisoformat(text)
        return now(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    except (ValueError, OverflowError):
        return ""  # the file's own time stands in
